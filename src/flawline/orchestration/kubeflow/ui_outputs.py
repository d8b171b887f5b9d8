"""A stage's results, converted to the output artifacts that Kubeflow's UI displays."""

import json
from pathlib import Path
from typing import Any

from flawline.pipeline.graph import REGISTRATION_FILE, REPORT_FILE, Stage
from flawline.structures.records import get_record_directory, read_records
from flawline.tracking.registration import Registration
from flawline.utils import locations

OUTPUT_PORT = "out"  # the port of every component's output directory

Metadata = dict[str, dict[str, Any]]  # by output port


def write_ui_outputs(
    stage: Stage, port_paths: dict[str, Path], executor_input: dict[str, Any]
) -> None:
    """Write the additional artifacts of the finished `stage`, and the task's executor output."""
    writers = {"evaluate": _write_evaluation_outputs, "register": _write_registration_outputs}
    metadata = writers[stage.name](port_paths) if stage.name in writers else {}
    write_executor_output(executor_input, metadata)


def write_executor_output(executor_input: dict[str, Any], metadata: Metadata) -> None:
    """List every output artifact with its `metadata`. Kubeflow drops any that is not listed."""
    artifacts = {
        port: {"artifacts": [output["artifacts"][0] | {"metadata": metadata.get(port, {})}]}
        for port, output in executor_input["outputs"]["artifacts"].items()
    }
    _write_json(executor_input["outputs"]["outputFile"], {"artifacts": artifacts})


def _write_json(path: str | Path, values: dict[str, Any]) -> None:
    locations.write_bytes(path, json.dumps(values).encode())


def _write_evaluation_outputs(port_paths: dict[str, Path]) -> Metadata:
    record = read_records(port_paths[OUTPUT_PORT])["evaluate"]
    confusion = record.details["confusion"]
    matrix = {
        "annotationSpecs": [{"displayName": name} for name in confusion["names"]],
        "rows": [{"row": row} for row in confusion["counts"]],
    }
    metadata: Metadata = {
        "metrics": record.metrics,
        "confusion_matrix": {"confusionMatrix": matrix},
    }
    for port, values in metadata.items():  # Kubeflow does not cache an output without a file
        _write_json(port_paths[port], values)
    report_file = get_record_directory(port_paths[OUTPUT_PORT], "evaluate") / REPORT_FILE
    locations.write_bytes(port_paths["report"], report_file.read_bytes())
    return metadata


def _write_registration_outputs(port_paths: dict[str, Path]) -> Metadata:
    from flawline.tracking.runs import get_run_url

    registration = Registration.read(port_paths[OUTPUT_PORT] / REGISTRATION_FILE)
    url = get_run_url(registration.run_id)
    paragraphs = [
        f"Version {registration.version} of `{registration.name}` "
        f"comes from [this MLflow run](<{url}>).",
        *(f"It fails the gate: `{violation}`." for violation in registration.violations),
        *(f"Warning: `{warning}`." for warning in registration.warnings),
    ]
    locations.write_bytes(port_paths["links"], "\n\n".join(paragraphs).encode() + b"\n")
    return {OUTPUT_PORT: registration.model_dump(exclude={"format"}) | {"mlflow_run": url}}
