"""`flawline promote` and `flawline rollback`."""

from pathlib import Path
from typing import Annotated

import typer

from flawline.utils.errors import FlawlineError

Name = Annotated[str | None, typer.Option(help="The model's name. The default is register.name.")]
Reason = Annotated[str, typer.Option(help="The reason, which is stored in MLflow.")]

_MAX_REASON_LENGTH = 1000


def _check_reason(reason: str) -> None:
    if len(reason) > _MAX_REASON_LENGTH:
        raise FlawlineError(
            f"--reason has {len(reason)} characters, and the limit is {_MAX_REASON_LENGTH}. "
            "Shorten it."
        )


def _get_model_name(name: str | None) -> str:
    """Return `name`, or else `register.name` of the workspace or of the default params."""
    from flawline.config.files import load_params
    from flawline.config.params import PARAMS_FILE, Params

    params_file = Path(PARAMS_FILE)
    return name or (load_params(params_file) if params_file.is_file() else Params()).register_.name


def run_promote(
    version: Annotated[
        int | None, typer.Argument(min=1, help="The version. The default is the challenger.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Promote it even if it is worse or failed the gate.")
    ] = False,
    reason: Reason = "",
    name: Name = None,
) -> None:
    """Compare a version with the champion and, unless it is worse, make it the champion."""
    if force and not reason.strip():
        raise FlawlineError('--force needs a reason. Add --reason "WHY".')
    _check_reason(reason)

    from flawline.orchestration.promotion import promote_version

    promote_version(_get_model_name(name), version, force, reason.strip())


def run_rollback(reason: Reason = "", name: Name = None) -> None:
    """Undo the last promotion."""
    from flawline.tracking import promotions
    from flawline.tracking.store import require_store

    require_store()
    _check_reason(reason)
    name = _get_model_name(name)
    replaced_version, restored_version = promotions.roll_back_champion(
        name, reason.strip() or "not given"
    )
    typer.echo(
        f"Version {restored_version} is models:/{name}@champion again, "
        f"replacing version {replaced_version}."
    )
