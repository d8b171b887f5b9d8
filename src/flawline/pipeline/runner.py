"""The stage runner that DVC, Kubeflow, `compare` and `cross-validate` share."""

import importlib
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flawline.config.base import Section
from flawline.pipeline.graph import REPORTS, SPLIT_MANIFEST_FILE, Stage
from flawline.utils import locations
from flawline.utils.errors import FlawlineError
from flawline.utils.locations import Location

# Not among the outputs, because DVC deletes those before it runs a stage again.
CHECKPOINTS = Path(".checkpoints")


@dataclass(frozen=True)
class StagePaths:
    """Where the files of one run of a stage are. The defaults are those of a workspace.

    Attributes:
        stage_directories: The output directory of the stage and of each of its inputs, by stage
            name. Further items are ignored.
        cache_key: Separates the checkpoints of runs that share `checkpoint_directory`.
        checkpoint_directory: A directory or an S3 prefix that outlives an interrupted run.
        split_manifest_file: The split assignments of earlier runs, as a file or an S3 object.
        reports_directory: Receives `metrics.json` and `report.html`.
    """

    stage_directories: Mapping[str, Path]
    cache_key: str | None = None
    checkpoint_directory: Location = CHECKPOINTS
    split_manifest_file: Location = SPLIT_MANIFEST_FILE
    reports_directory: Path = REPORTS

    def get_checkpoint_file(self, stage: Stage) -> Location:
        """Return the location of the checkpoint of `stage`."""
        name = f"{stage.name}-{self.cache_key}.pt" if self.cache_key else f"{stage.name}.pt"
        directory = self.checkpoint_directory
        return directory / name if isinstance(directory, Path) else f"{directory}/{name}"

    def get_arguments(self, stage: Stage) -> dict[str, Location]:
        """Return the keyword arguments of the stage's function, except `output_directory`."""
        arguments: dict[str, Location] = {
            f"{name}_directory": self.stage_directories[name] for name in stage.inputs
        }
        if stage.uses_checkpoint:
            arguments["checkpoint_file"] = self.get_checkpoint_file(stage)
        if stage.uses_split_manifest:
            arguments["split_manifest_file"] = self.split_manifest_file
        if stage.writes_reports:
            arguments["reports_directory"] = self.reports_directory
        return arguments


def run_stage(
    stage: Stage,
    params: Section,
    paths: StagePaths,
    check_inputs: Callable[[], None] | None = None,
) -> None:
    """Run `stage` with its section `params`, and replace its output directory if it succeeds.

    A failure leaves the previous output and the checkpoint unchanged. `check_inputs` is called
    after the stage, and raises to discard the new output.
    """
    output_directory = paths.stage_directories[stage.name]
    partial_directory = output_directory.with_name(f".{output_directory.name}.part")
    shutil.rmtree(partial_directory, ignore_errors=True)
    partial_directory.mkdir(parents=True)
    try:
        stage_function = import_stage_function(stage)
        stage_function(params, output_directory=partial_directory, **paths.get_arguments(stage))
        if check_inputs:
            check_inputs()
        shutil.rmtree(output_directory, ignore_errors=True)
        partial_directory.rename(output_directory)
    finally:
        shutil.rmtree(partial_directory, ignore_errors=True)
    if stage.uses_checkpoint:
        with suppress(FlawlineError):  # a failed deletion in S3 must not fail a finished stage
            locations.remove_file(paths.get_checkpoint_file(stage))


def import_stage_function(stage: Stage) -> Callable[..., None]:
    """Return the function of `stage`. Importing it late spares the other stages its libraries."""
    module = importlib.import_module(f"flawline.pipeline.stages.{stage.name}")
    return getattr(module, f"run_{stage.name}")
