"""The commands that create a workspace, run its pipeline and show its runs."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from flawline.utils.errors import FlawlineError

Data = Annotated[
    str | None, typer.Option(help="Sets ingest.data: a directory, a zip file or an s3:// prefix.")
]
Recipe = Annotated[
    str | None, typer.Option(help="A recipe's name or file, or several joined by +.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a param, such as train.epochs=20."),
]


def run_init(
    directory: Path, data: Data = None, recipe: Recipe = None, settings: Settings = None
) -> None:
    """Create a workspace, with git and DVC set up."""
    from flawline.orchestration.dvc.workspace import create_overlays, create_workspace

    create_workspace(directory, create_overlays(directory, data, recipe, settings or []))
    typer.echo(f"The workspace is ready. Next:\n  cd {shlex.quote(str(directory))}\n  dvc repro")


def run_pipeline(data: Data = None, recipe: Recipe = None, settings: Settings = None) -> None:
    """Save any changes to params.yaml, run `dvc repro`, and print a summary."""
    from flawline.cli.summary import print_run_summary
    from flawline.orchestration.dvc.workspace import create_overlays, open_workspace, run_dvc_repro

    with open_workspace(create_overlays(Path(), data, recipe, settings or [])) as params:
        if params.evaluate.verdict_unit == "part":
            _ingest_and_check_parts()
        if exit_code := run_dvc_repro():
            raise typer.Exit(exit_code)
        print_run_summary(params.ingest.data)


def _ingest_and_check_parts() -> None:
    """Run ingest, and raise now if an image has no part, which evaluate would do after training."""
    from flawline.data.dataset import Dataset
    from flawline.evaluation.parts import check_part_ids
    from flawline.orchestration.dvc.workspace import run_dvc_repro
    from flawline.pipeline.graph import ARTIFACTS

    if exit_code := run_dvc_repro("ingest"):
        raise typer.Exit(exit_code)
    check_part_ids(Dataset(ARTIFACTS / "ingest").index.records)


def run_cross_validate(
    folds: Annotated[
        int, typer.Option(min=2, max=20, help="The number of folds. Each runs a full training.")
    ] = 3,
) -> None:
    """Train and test once for each fold of the parts, and pool the verdicts."""
    from flawline.orchestration.dvc.workspace import open_workspace, run_dvc_repro

    with open_workspace() as params:
        if exit_code := run_dvc_repro("ingest"):
            raise typer.Exit(exit_code)

        from flawline.orchestration import cross_validation

        cross_validation.cross_validate(params, folds)


def run_ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Compare the workspace's runs in MLflow's UI, served on this computer only."""
    from flawline.tracking.local_store import is_remote_store
    from flawline.tracking.store import get_tracking_uri, require_store

    if is_remote_store():
        raise FlawlineError("MLFLOW_TRACKING_URI names a server. Open that address in a browser.")
    require_store()
    typer.echo(f"MLflow's UI: http://127.0.0.1:{port}")
    server = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", get_tracking_uri()]
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # The server's job runner would start worker processes that the UI does not need.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, server + options, environment)  # so that signals reach the server
