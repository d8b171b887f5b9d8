"""The command line. Commands import their libraries lazily, so that --help starts quickly."""

import os
import sys

import typer

from flawline.cli.check import run_check
from flawline.cli.cluster import run_compile, run_submit
from flawline.cli.predict import run_predict
from flawline.cli.recipes import list_recipes, run_compare
from flawline.cli.release import run_promote, run_rollback
from flawline.cli.serve import run_serve
from flawline.cli.stages import create_stage_command, run_pick, run_plan, update_fingerprints
from flawline.cli.workspace import run_cross_validate, run_init, run_pipeline, run_ui
from flawline.pipeline.graph import FINGERPRINT_STAGE, STAGES
from flawline.utils.errors import FlawlineError
from flawline.utils.limits import MAX_PIXELS

app = typer.Typer(
    help="Train, evaluate and register a surface-defect detector from labelled images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command("init")(run_init)
app.command("check")(run_check)
app.command("run")(run_pipeline)
app.command("recipes")(list_recipes)
app.command("compare")(run_compare)
app.command("cross-validate")(run_cross_validate)
app.command("ui")(run_ui)

app.command("promote", rich_help_panel="Deployment")(run_promote)
app.command("rollback", rich_help_panel="Deployment")(run_rollback)
app.command("predict", rich_help_panel="Deployment")(run_predict)
app.command("serve", rich_help_panel="Deployment")(run_serve)

app.command("compile", rich_help_panel="Kubeflow")(run_compile)
app.command("submit", rich_help_panel="Kubeflow")(run_submit)
app.command("plan", hidden=True)(run_plan)
app.command("pick", hidden=True)(run_pick)

app.command(FINGERPRINT_STAGE, rich_help_panel="Stages")(update_fingerprints)
for _stage in STAGES.values():
    _command = create_stage_command(_stage)
    app.command(_stage.name, help=_stage.summary, rich_help_panel="Stages")(_command)


def main() -> None:
    """Run the command line. An error that the user can fix is printed without a traceback."""
    # Printing a file name in another encoding must not stop a run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # OpenCV then rejects an oversized image by its header, before it allocates the memory.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
    try:
        app()
    except FlawlineError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:  # such as a full disk or a read-only directory
        sys.exit(f"Error: {error}. Check the path, its permissions and the free space.")
