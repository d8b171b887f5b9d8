"""`flawline STAGE` in a workspace, as DVC or the user runs it."""

import os
from pathlib import Path

from flawline.config.files import load_params
from flawline.orchestration.dvc.fingerprints import write_fingerprint
from flawline.orchestration.dvc.locks import acquire_lock
from flawline.pipeline.graph import ARTIFACTS, STAGES, Stage
from flawline.pipeline.runner import StagePaths, run_stage
from flawline.utils.errors import FlawlineError


def run_workspace_stage(stage: Stage, params_file: Path) -> None:
    """Run `stage` on `artifacts/` in the current directory, holding the stage's lock."""
    # All sections are validated, so that a typo in a later one stops the first stage.
    params = load_params(params_file).get_section(stage.name)
    paths = StagePaths({name: ARTIFACTS / name for name in STAGES})
    for name in stage.inputs:
        if not (directory := paths.stage_directories[name]).is_dir():
            raise FlawlineError(f"{directory} is missing. Run `dvc repro {name}`.")
    if not stage.inputs and os.environ.get("MLFLOW_TRACKING_URI"):
        from flawline.tracking.store import check_server

        check_server()

    def check_params_unchanged() -> None:
        if load_params(params_file).get_section(stage.name) != params:
            raise FlawlineError(
                f"The section {stage.name} of {params_file} changed while that stage ran, so its "
                "output was discarded. Run `dvc repro` again."
            )

    with acquire_lock(stage.name):
        if "DVC_STAGE" in os.environ:
            # DVC records a stage's params and dependencies as they are after it ends, and skips
            # the fingerprint stage under --single-item or --downstream.
            write_fingerprint(stage, params)
            run_stage(stage, params, paths, check_params_unchanged)
        else:
            run_stage(stage, params, paths)
