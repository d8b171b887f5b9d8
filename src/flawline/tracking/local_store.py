"""The workspace's local MLflow store: `mlflow.db` and `mlruns/`.

MLflow has no API to change an artifact URI, and takes seconds to import, so this module uses SQL.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from flawline.utils.errors import FlawlineError
from flawline.utils.locations import write_bytes

EXPERIMENT = "flawline"
DATABASE_FILE = "mlflow.db"
ARTIFACT_DIRECTORY = "mlruns"

_URI_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_BUSY_TIMEOUT_SECONDS = 30


def get_server_uri() -> str | None:
    """Return MLFLOW_TRACKING_URI, or None if it is unset or empty."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def is_remote_store() -> bool:
    """Return whether MLFLOW_TRACKING_URI names an HTTP server."""
    return (get_server_uri() or "").startswith("http")


def find_local_database() -> Path | None:
    """Return the workspace database in use, or None if MLFLOW_TRACKING_URI names another store."""
    if uri := get_server_uri():
        path = Path(uri.removeprefix("sqlite:///"))
        is_in_workspace = path.name == DATABASE_FILE and path.with_name(".dvc").is_dir()
        return path.parent.resolve() / DATABASE_FILE if is_in_workspace else None
    # `dvc exp run --temp` works in a copy that it then deletes, and names the original here.
    start = Path(os.environ.get("DVC_ROOT", ".")).resolve()
    root = next((path for path in (start, *start.parents) if (path / ".dvc").is_dir()), start)
    return root / DATABASE_FILE


def get_artifact_root(database: Path) -> str:
    """Return the URI of the `mlruns/` directory beside `database`."""
    return database.with_name(ARTIFACT_DIRECTORY).as_uri()


@contextmanager
def lock_database(database: Path) -> Iterator[None]:
    """Serialize changes that span several transactions. A killed holder releases the lock."""
    from filelock import FileLock  # not installed with MLflow, which is enough to load models

    with FileLock(f"{database}.lock"):
        yield


def create_database_error(database: object, error: BaseException) -> FlawlineError:
    """Return the error to raise for the SQLite `error` in `database`, a path or a URI."""
    return FlawlineError(
        f"{database} cannot be used ({error}). Check the free space and its permissions. If it "
        "is damaged, restore it from a backup, or move it away and run `flawline run`."
    )


@contextmanager
def _open_transaction(database: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(database, _BUSY_TIMEOUT_SECONDS)) as connection, connection:
            yield connection
    except sqlite3.Error as error:
        raise create_database_error(database, error) from None


def _has_table(connection: sqlite3.Connection, table: str) -> bool:
    return any(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]))


def is_initialized(database: Path) -> bool:
    """Return whether `database` is complete. MLflow adds its default experiment last."""
    if not database.is_file():
        return False
    with _open_transaction(database) as connection:
        return _has_table(connection, "experiments") and any(
            connection.execute("SELECT 1 FROM experiments")
        )


def create_database(database: Path, initialize: Callable[[str], object]) -> None:
    """Create `database` atomically, unless it is initialized. `initialize` takes a SQLite URI."""
    with lock_database(database), tempfile.TemporaryDirectory() as temporary_directory:
        if is_initialized(database):
            return
        template = Path(temporary_directory, DATABASE_FILE)
        initialize(f"sqlite:///{template.as_posix()}")
        # SQLite would replay the journal of an earlier database into the new one.
        Path(f"{database}-journal").unlink(missing_ok=True)
        write_bytes(database, template.read_bytes())


def relocate_artifacts(database: Path) -> None:
    """After a move or copy of the workspace, point the stored URIs at its `mlruns/`."""
    new_root = get_artifact_root(database)
    with _open_transaction(database) as connection:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        (old_root,) = connection.execute(query, [EXPERIMENT]).fetchone() or [new_root]
        is_local = old_root.startswith("file:") and old_root.endswith(f"/{ARTIFACT_DIRECTORY}")
        if old_root == new_root or not is_local:
            return
        for (run_id,) in connection.execute("SELECT run_uuid FROM runs").fetchall():
            source = Path(url2pathname(urlparse(old_root).path), run_id)
            _copy_missing_run(source, database.with_name(ARTIFACT_DIRECTORY) / run_id)
        for table, column in _URI_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE instr({column} || '/', :old || '/') = 1",
                {"old": old_root, "new": new_root},
            )


def _copy_missing_run(source: Path, destination: Path) -> None:
    """A workspace that an earlier release ran after a copy has runs in the original's `mlruns/`."""
    if not destination.exists() and os.path.isdir(source):
        partial_copy = destination.with_suffix(".part")
        shutil.copytree(source, partial_copy, dirs_exist_ok=True)
        partial_copy.rename(destination)


def has_version(database: Path, name: str, version: int, run_id: str) -> bool:
    """Return whether `database` has both `version` of the model `name` and the run `run_id`."""
    if not is_initialized(database):
        return False
    query = (
        "SELECT 1 FROM model_versions, runs WHERE model_versions.name = ? AND version = ? "
        "AND current_stage != 'Deleted_Internal' AND run_uuid = ?"
    )
    with _open_transaction(database) as connection:
        return any(connection.execute(query, [name, version, run_id]))
