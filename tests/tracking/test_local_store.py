"""`mlflow.db` and `mlruns/` after a crash, a full disk, a move or a copy."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support.faults import limit_file_size

from flawline import FlawlineError, Inspector
from flawline.config.params import RegisterParams
from flawline.pipeline.stages.register import run_register
from flawline.tracking import promotions
from flawline.tracking.store import check_server, open_client, require_store


@pytest.fixture
def database(tmp_path, monkeypatch):
    (tmp_path / ".dvc").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mlflow.db"


def test_an_interrupted_creation_is_repeated(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            "CREATE TABLE experiments (name); CREATE TABLE _alembic_tmp_runs (run_uuid)"
        )
    with pytest.raises(FlawlineError, match="There is no registry"):
        require_store()
    original_content = database.read_bytes()
    with pytest.raises(FlawlineError, match="free space"), limit_file_size(50_000):
        check_server()
    assert database.read_bytes() == original_content

    check_server()
    with open_client() as client:
        experiment = client.get_experiment_by_name("flawline")
    assert experiment.artifact_location == database.with_name("mlruns").as_uri()


def test_a_damaged_database_is_reported_and_not_modified(database):
    database.write_bytes(b"x" * 4096)
    with pytest.raises(FlawlineError, match=r"mlflow\.db cannot be used .* move it away"):
        check_server()
    assert database.read_bytes() == b"x" * 4096


def test_a_copied_and_then_moved_workspace_uses_only_files_inside_it(
    workspace, inspector, tmp_path, monkeypatch
):
    original_files = sorted(workspace.glob("mlruns/**/*"))
    assert original_files
    # Without mlruns/, like a copy for which an earlier release wrote into the original's.
    copy = shutil.copytree(
        workspace, tmp_path / "copy 100%", ignore=shutil.ignore_patterns("mlruns")
    )
    monkeypatch.chdir(copy)
    promotions.set_champion("flawline", 1, None, reason="first")
    evaluate_directory = copy / "artifacts/evaluate"
    with (evaluate_directory / "model/seen.txt").open("a") as file:
        file.write("0123456789abcdef\n")
    run_register(RegisterParams(), evaluate_directory, tmp_path)
    promotions.set_champion("flawline", 2, 1, reason="second")
    assert sorted(workspace.glob("mlruns/**/*")) == original_files

    moved = copy.rename(tmp_path / "moved 产线")
    monkeypatch.chdir(moved)
    assert Inspector.load("models:/flawline@champion").version == 2
    assert promotions.roll_back_champion("flawline", "test") == (2, 1)
    assert Inspector.load("models:/flawline@champion").model_id == inspector.model_id
    with open_client() as client:
        sources = [version.source for version in client.search_model_versions()]
    assert [source.startswith(moved.as_uri()) for source in sources] == [True, True]
    assert not copy.exists()
