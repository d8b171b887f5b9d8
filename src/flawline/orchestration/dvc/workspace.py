"""Creating a workspace, changing its params, and running its pipeline."""

import os
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from flawline.config.cluster import CLUSTER_FILE, Cluster
from flawline.config.files import (
    apply_overrides,
    format_commented_yaml,
    merge_configs,
    parse_setting,
    read_mapping,
    validate_config,
)
from flawline.config.params import PARAMS_FILE, SAMPLE_FILE, Params
from flawline.config.recipes import load_recipe
from flawline.data.ingest.source import check_source
from flawline.orchestration.dvc.dvc_file import format_dvc_file, migrate_dvc_file
from flawline.orchestration.dvc.locks import acquire_lock, create_busy_error
from flawline.pipeline.graph import ARTIFACTS, STAGES
from flawline.utils.errors import FlawlineError
from flawline.utils.locations import is_s3, write_bytes

# The files of a new workspace whose content does not depend on the params.
FIXED_FILES = {
    SAMPLE_FILE: """\
# The synthetic sample that ingest generates while ingest.data names this file.
images: 440
size: 160
good_fraction: 0.5
seed: 0
""",
    ".gitignore": """\
/artifacts/
/reports/report.html
/.checkpoints/
/dvc_plots/
/mlflow.db*
/mlruns/
/annotated/
/pipeline.yaml
""",
    ".dvcignore": "__pycache__\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}


def create_overlays(
    workspace: Path, data: str | None, recipe: str | None, settings: Sequence[str]
) -> list[dict[str, Any]]:
    """Return the overlays of the options --recipe, --data and --set, in that order."""
    overlays = [load_recipe(recipe)] if recipe else []
    if data:
        location = data if is_s3(data) else _normalize_data_path(data, workspace)
        overlays.append({"ingest": {"data": location}})
    return overlays + [parse_setting(setting) for setting in settings]


def _normalize_data_path(data: str, workspace: Path) -> str:
    """Return `data` relative to `workspace` if it is inside, and otherwise as an absolute path."""
    path = Path(data).expanduser().resolve()
    workspace = workspace.resolve()
    check_source(str(path), workspace / ARTIFACTS)
    # A relative path to outside data would break in DVC's temporary copies of the workspace.
    return (path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix()


def create_workspace(directory: Path, overlays: list[dict[str, Any]]) -> None:
    """Create a git and DVC project in `directory`, with `overlays` on the default params."""
    files = {
        PARAMS_FILE: apply_overrides(format_commented_yaml(Params()), overlays, "The settings"),
        CLUSTER_FILE: format_commented_yaml(Cluster()),
        "dvc.yaml": format_dvc_file(),
        **FIXED_FILES,
    }
    for name in (*files, ".git", ARTIFACTS.name):
        if (directory / name).exists():
            raise FlawlineError(f"{directory / name} already exists. Choose a new directory.")
    if not shutil.which("git"):
        raise FlawlineError("DVC needs git, which is not on the PATH. Install git.")
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    _run_git(directory, "init")
    _run_git(directory, "add", "--", *files)
    # `dvc exp run` needs a commit to start from, and both need an author.
    for key, default_value in (("user.name", "Flawline"), ("user.email", "flawline@localhost")):
        if not _run_git(directory, "config", "--default", "", key):
            _run_git(directory, "config", key, default_value)
    _run_git(directory, "commit", "--message", "Start a Flawline workspace")


def _run_git(directory: Path, *arguments: str) -> str:
    result = subprocess.run(["git", *arguments], cwd=directory, capture_output=True, text=True)
    if result.returncode:
        raise FlawlineError(f"git {arguments[0]} failed in {directory}: {result.stderr.strip()}")
    return result.stdout.strip()


@contextmanager
def open_workspace(overlays: Sequence[dict[str, Any]] = ()) -> Iterator[Params]:
    """Lock the current workspace, save `overlays` to its params, and yield the params.

    Nothing is written if the workspace is busy or the resulting params are invalid.
    """
    path = Path(PARAMS_FILE)
    read_mapping(path)  # outside a workspace, fail before a lock file is created
    with acquire_lock("workspace"):
        params = validate_config(Params, merge_configs(read_mapping(path), *overlays), path)
        check_source(params.ingest.data, ARTIFACTS)
        if is_s3(params.ingest.data):
            from flawline.utils import s3

            s3.check_bucket(params.ingest.data)
        with _lock_pipeline():
            if overlays:
                text = apply_overrides(path.read_bytes(), list(overlays), path)
                write_bytes(path.resolve(), text.encode())
            migrate_dvc_file()
        yield params


@contextmanager
def _lock_pipeline() -> Iterator[None]:
    """Exclude plain `dvc repro` and `flawline STAGE`, which do not take the workspace lock."""
    from dvc.exceptions import DvcException
    from dvc.lock import LockError
    from dvc.repo import Repo
    from dvc.rwlock import rwlock

    with ExitStack() as stack:
        for name in STAGES:
            stack.enter_context(acquire_lock(name))
        try:
            # DVC holds the repository lock between stages, and read-write locks during one.
            repo = stack.enter_context(Repo())
            stack.enter_context(repo.lock)
            hardlink = repo.config["core"].get("hardlink_lock", False)
            paths = [os.path.abspath(ARTIFACTS)]
            stack.enter_context(rwlock(repo.tmp_dir, repo.fs, "flawline", [], paths, hardlink))
        except LockError:
            raise create_busy_error("A DVC command is running in it.") from None
        except (DvcException, sqlite3.Error) as error:
            raise FlawlineError(
                f"DVC cannot open this workspace: {error}. Check the free space and .dvc/config, "
                "or create a workspace with `flawline init DIR`."
            ) from None
        yield


def run_dvc_repro(*stages: str) -> int:
    """Run `dvc repro` from this environment, whether or not it is activated."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", os.defpath)
    command = [sys.executable, "-m", "dvc", "repro", *stages]
    return subprocess.run(command, env=os.environ | {"PATH": path}).returncode
