"""The two DAGs: one training, and a sweep over variants of it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kfp import compiler, dsl

from flawline.config.cluster import Cluster
from flawline.config.params import Params
from flawline.orchestration.kubeflow.components import (
    create_pick_component,
    create_plan_component,
    create_stage_component,
)
from flawline.orchestration.kubeflow.pods import configure_pod
from flawline.orchestration.kubeflow.task import encode_argument
from flawline.orchestration.kubeflow.ui_outputs import OUTPUT_PORT
from flawline.orchestration.variants import VARIED_STAGES, Variants
from flawline.pipeline.graph import STAGES, Stage
from flawline.utils.provenance import COMMIT_VARIABLE

_STAGES_BEFORE_PICK = ("ingest", *VARIED_STAGES)
_STAGES_AFTER_PICK = ("evaluate", "register")

StageOutputs = dict[str, Any]  # the channel of each stage's output directory, by stage name


def build_pipeline(
    params: Params, cluster: Cluster, variants: Variants | None = None, commit: str | None = None
) -> Any:
    """Return the KFP pipeline of a training or, with `variants`, of a sweep.

    `params` is the default of the pipeline's one parameter, which a run can replace. `commit` is
    the git commit that the MLflow run is tagged with.
    """
    default_params = encode_argument(params.model_dump(by_alias=True))

    def define_pipeline(params: str = default_params) -> None:
        builder = _DagBuilder(params, cluster, commit)
        if variants:
            builder.add_sweep(variants)
        else:
            builder.add_stages(list(STAGES), overlay={}, upstream_outputs={})

    name = "flawline-sweep" if variants else "flawline-training"
    return dsl.pipeline(define_pipeline, name=name, pipeline_root=cluster.pipeline_root)


def compile_to_yaml(pipeline_or_component: Any) -> str:
    """Return the YAML that KFP's compiler writes for a pipeline or a component."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "compiled.yaml")
        compiler.Compiler().compile(pipeline_or_component, str(path))
        return path.read_text(encoding="utf-8")


class _DagBuilder:
    """Adds tasks to the pipeline that is being defined. `params` is its parameter's channel."""

    def __init__(self, params: Any, cluster: Cluster, commit: str | None) -> None:
        self._params = params
        self._cluster = cluster
        self._commit = commit
        self._plan_tasks: dict[str, dsl.PipelineTask] = {}
        self._stage_tasks: dict[tuple[str, ...], dsl.PipelineTask] = {}

    def add_sweep(self, variants: Variants) -> None:
        """Add each variant's stages up to prune, `pick`, and the later stages for the best."""
        cluster = self._cluster
        variant_outputs = [
            self.add_stages(_STAGES_BEFORE_PICK, overlay, {}, name)
            for name, overlay in variants.items()
        ]
        models = {
            f"variant_{index}": outputs["prune"] for index, outputs in enumerate(variant_outputs)
        }
        component = create_pick_component(list(models), cluster.image)
        pick_task = component(names=",".join(variants), **models)
        configure_pod(pick_task, cluster, cluster.other)
        pick_task.set_retry(cluster.retries)
        best_outputs = {
            "ingest": variant_outputs[0]["ingest"],
            "prune": pick_task.outputs[OUTPUT_PORT],
        }
        # No overlay changes the later stages, so they reuse the first variant's plan task.
        self.add_stages(_STAGES_AFTER_PICK, next(iter(variants.values())), best_outputs)

    def add_stages(
        self,
        stage_names: Sequence[str],
        overlay: dict[str, Any],
        upstream_outputs: StageOutputs,
        variant_name: str = "",
    ) -> StageOutputs:
        """Add the stages with `overlay` applied, and return their outputs and the upstream ones."""
        outputs = dict(upstream_outputs)
        for stage in (STAGES[name] for name in stage_names):
            inputs = {name: outputs[name] for name in stage.inputs}
            # Variants share a task if its params and its inputs are the same.
            section_overlay = encode_argument(overlay.get(stage.name, {}))
            key = (stage.name, section_overlay, *map(str, inputs.values()))
            if key not in self._stage_tasks:
                task = self._add_stage_task(stage, self._get_or_add_plan_task(overlay), inputs)
                if variant_name and stage.uses_checkpoint:
                    task.set_display_name(f"{stage.name} {variant_name}")
                self._stage_tasks[key] = task
            outputs[stage.name] = self._stage_tasks[key].outputs[OUTPUT_PORT]
        return outputs

    def _get_or_add_plan_task(self, overlay: dict[str, Any]) -> dsl.PipelineTask:
        overlay_json = encode_argument(overlay)
        if overlay_json not in self._plan_tasks:
            component = create_plan_component(self._cluster.image)
            task = component(params=self._params, overlay=overlay_json)
            # Its task configs are what invalidates Kubeflow's cache when data or code changes.
            task.set_caching_options(False)
            configure_pod(task, self._cluster, self._cluster.other)
            self._plan_tasks[overlay_json] = task
        return self._plan_tasks[overlay_json]

    def _add_stage_task(
        self, stage: Stage, plan_task: dsl.PipelineTask, inputs: StageOutputs
    ) -> dsl.PipelineTask:
        cluster = self._cluster
        component = create_stage_component(stage, cluster.image)
        task = component(task_config=plan_task.outputs[stage.name], **inputs)
        configure_pod(task, cluster, cluster.training if stage.uses_checkpoint else cluster.other)
        task.set_retry(cluster.retries, backoff_duration="30s")
        # The cache would restore register's output, but not the registry alias.
        task.set_caching_options(stage.name != "register")
        if stage.name == "register" and self._commit:
            task.set_env_variable(COMMIT_VARIABLE, self._commit)
        return task
