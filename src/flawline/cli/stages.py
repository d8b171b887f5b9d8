"""`flawline STAGE`, and the auxiliary tasks of DVC and of the Kubeflow DAGs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from flawline.pipeline.graph import Stage
from flawline.pipeline.processes import run_on_processes

# Only Kubeflow's components pass these options.
HiddenText = Annotated[str, typer.Option(hidden=True)]
PortPaths = Annotated[list[str] | None, typer.Option("--path", hidden=True)]


def _parse_port_paths(options: list[str] | None) -> dict[str, Path]:
    """Return the paths of the `--path PORT=PATH` options, by port."""
    paths = {}
    for option in options or []:
        port, _, path = option.partition("=")
        paths[port] = Path(path)
    return paths


def create_stage_command(stage: Stage) -> Callable[..., None]:
    """Return the command that runs `stage` in a workspace or, given a task config, in a pod."""
    processes_option = typer.Option(
        min=1,
        envvar="FLAWLINE_PROCESSES",
        help="Divide each batch among this many processes, one for each GPU.",
        hidden=not stage.uses_checkpoint,
    )

    def run_command(
        params: Annotated[Path, typer.Option(help="The params file.")] = Path("params.yaml"),
        processes: Annotated[int, processes_option] = 1,
        task_config: HiddenText = "",
        executor_input: HiddenText = "",
        paths: PortPaths = None,
    ) -> None:
        def run_stage() -> None:
            if task_config:
                from flawline.orchestration.kubeflow.task import run_task

                run_task(stage, task_config, _parse_port_paths(paths), executor_input)
            else:
                from flawline.orchestration.dvc.dvc_file import migrate_dvc_file
                from flawline.orchestration.dvc.task import run_workspace_stage

                migrate_dvc_file()
                run_workspace_stage(stage, params)

        if stage.uses_checkpoint:
            run_on_processes(run_stage, processes)
        else:
            run_stage()

    return run_command


def update_fingerprints() -> None:
    """Hash the code and the files that DVC cannot track. `dvc repro` runs this first."""
    from flawline.config.files import load_params
    from flawline.config.params import PARAMS_FILE
    from flawline.orchestration.dvc.fingerprints import write_fingerprints

    write_fingerprints(load_params(Path(PARAMS_FILE)))


def run_plan(params: HiddenText, overlay: HiddenText, paths: PortPaths = None) -> None:
    """Write each stage's task config. Every Kubeflow run starts with this task."""
    from flawline.orchestration.kubeflow.task import write_task_configs

    write_task_configs(params, overlay, _parse_port_paths(paths))


def run_pick(names: HiddenText, executor_input: HiddenText, paths: PortPaths = None) -> None:
    """Select the best of a Kubeflow sweep's variants, whose `names` are separated by commas."""
    from flawline.orchestration.kubeflow.sweep import select_best_variant
    from flawline.orchestration.kubeflow.ui_outputs import OUTPUT_PORT, write_executor_output

    port_paths = _parse_port_paths(paths)
    prune_directories = {
        name: port_paths[f"variant_{index}"] for index, name in enumerate(names.split(","))
    }
    select_best_variant(prune_directories, port_paths[OUTPUT_PORT], port_paths["ranking"])
    write_executor_output(json.loads(executor_input), metadata={})
