"""Container components, built from the stage graph. Each runs one `flawline` command."""

import inspect
from collections.abc import Sequence
from typing import Any

from kfp import dsl

from flawline.orchestration.kubeflow.ui_outputs import OUTPUT_PORT
from flawline.pipeline.graph import STAGES, Stage

# The artifact type of each stage's output directory.
ARTIFACT_TYPES: dict[str, Any] = {
    "ingest": dsl.Dataset,
    "enhance": dsl.Dataset,
    "augment": dsl.Artifact,
    "anchors": dsl.Artifact,
    "train": dsl.Model,
    "prune": dsl.Model,
    "evaluate": dsl.Model,
    "register": dsl.Artifact,
}

# Gives a task its artifacts' URIs and the path of its executor output.
_EXECUTOR_INPUT_OPTION = ("--executor-input", dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER)

# The ports that `ui_outputs.py` writes, by stage.
_UI_OUTPUT_TYPES: dict[str, dict[str, Any]] = {
    "evaluate": {
        "metrics": dsl.Metrics,
        "confusion_matrix": dsl.ClassificationMetrics,
        "report": dsl.HTML,
    },
    "register": {"links": dsl.Markdown},
}


def create_stage_component(stage: Stage, image: str) -> Any:
    """Return the component of `stage`. It takes a task config and an artifact for each input."""
    inputs = {name: ARTIFACT_TYPES[name] for name in stage.inputs}
    outputs = {OUTPUT_PORT: ARTIFACT_TYPES[stage.name], **_UI_OUTPUT_TYPES.get(stage.name, {})}
    ports = {
        "task_config": str,
        **_annotate_ports(dsl.Input, inputs),
        **_annotate_ports(dsl.Output, outputs),
    }
    return _create_component(stage.name, stage.summary, image, ports, _EXECUTOR_INPUT_OPTION)


def create_plan_component(image: str) -> Any:
    """Return the component that outputs each stage's task config under the stage's name."""
    ports = {"params": str, "overlay": str, **dict.fromkeys(STAGES, dsl.OutputPath(str))}
    summary = "Check the params and the servers, and fingerprint the data and the code."
    return _create_component("plan", summary, image, ports)


def create_pick_component(variant_ports: Sequence[str], image: str) -> Any:
    """Return the component that takes each variant's output of prune, and outputs the best."""
    ports = {
        "names": str,
        **_annotate_ports(dsl.Input, dict.fromkeys(variant_ports, dsl.Model)),
        **_annotate_ports(dsl.Output, {OUTPUT_PORT: dsl.Model, "ranking": dsl.Markdown}),
    }
    summary = "Select the variant with the best validation mAP50."
    return _create_component("pick", summary, image, ports, _EXECUTOR_INPUT_OPTION)


def _annotate_ports(direction: Any, artifact_types: dict[str, Any]) -> dict[str, Any]:
    """Return each port's type wrapped in `direction`, which is `dsl.Input` or `dsl.Output`."""
    return {port: direction[artifact_type] for port, artifact_type in artifact_types.items()}


def _create_component(
    name: str, summary: str, image: str, ports: dict[str, Any], extra_arguments: Sequence[str] = ()
) -> Any:
    """Return a component that runs `flawline NAME`. `ports` maps names to KFP annotations."""

    def create_container(*placeholders: Any) -> dsl.ContainerSpec:
        arguments: list[Any] = []
        for (port, annotation), placeholder in zip(ports.items(), placeholders, strict=True):
            arguments += _format_port_option(port, annotation, placeholder)
        return dsl.ContainerSpec(image, ["flawline", name], [*arguments, *extra_arguments])

    # KFP reads a component's name, description and ports from its function.
    parameters = [
        inspect.Parameter(port, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=annotation)
        for port, annotation in ports.items()
    ]
    create_container.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    create_container.__name__ = name
    create_container.__doc__ = summary
    return dsl.container_component(create_container)


def _format_port_option(port: str, annotation: Any, placeholder: Any) -> list[Any]:
    """Return `--PORT VALUE` for a string input, and `--path PORT=PATH` for any other port."""
    if annotation is str:
        return [f"--{port.replace('_', '-')}", placeholder]
    path = placeholder if isinstance(annotation, dsl.OutputPath) else placeholder.path
    return ["--path", f"{port}={path}"]
