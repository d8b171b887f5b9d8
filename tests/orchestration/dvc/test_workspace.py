"""Creating a workspace, changing its params, and locking it."""

import os
import subprocess
from pathlib import Path

import pytest
from generate import generate_files
from ruamel.yaml import YAML
from support.commands import ENVIRONMENT, run_command
from support.faults import limit_file_size

from flawline import FlawlineError
from flawline.config.files import load_params
from flawline.orchestration.dvc import workspace
from flawline.orchestration.dvc.dvc_file import format_dvc_file
from flawline.orchestration.dvc.locks import acquire_lock
from flawline.orchestration.dvc.task import run_workspace_stage
from flawline.orchestration.dvc.workspace import create_workspace, open_workspace
from flawline.pipeline.graph import STAGES

CHECKOUT = Path(__file__).parents[3]


def test_the_generated_files_are_up_to_date():
    stale_files = [
        name for name, text in generate_files().items() if (CHECKOUT / name).read_text() != text
    ]
    assert not stale_files, "Run `make generated`."


def test_init_applies_data_recipe_and_settings(tmp_path):
    (tmp_path / "my images").mkdir()
    options = ["--data", "my images", "--recipe", "quick", "--set", "anchors.k=4"]
    run_command("flawline", "init", "line", *options, cwd=tmp_path)
    params = load_params(tmp_path / "line/params.yaml")
    assert params.ingest.data == str(tmp_path / "my images")
    assert (params.prune.ratio, params.anchors.k) == (0, 4)
    assert run_command("git", "status", "--short", cwd=tmp_path / "line").stdout == ""
    result = run_command("flawline", "init", "line", cwd=tmp_path, status=1)
    assert "already exists" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "train.epoch=3"], "Did you mean train.epochs?"),
        (["--data", "missing"], "is not a directory"),
        (["--data", "."], "overlaps"),
        (["--data", "s3://key:se/cret@plant/a"], "ingest.data contains a password or key"),
    ],
)
def test_an_invalid_init_writes_nothing(tmp_path, options, message):
    result = run_command("flawline", "init", "line", *options, cwd=tmp_path, status=1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", ["", "train: {epochs: 0}"])
def test_run_does_not_modify_an_invalid_params_file(tmp_path, content):
    (tmp_path / "params.yaml").write_text(content)
    result = run_command("flawline", "run", "--set", "anchors.k=3", cwd=tmp_path, status=1)
    assert result.stderr.startswith("Error: params.yaml")
    assert (tmp_path / "params.yaml").read_text() == content


@pytest.fixture
def params_file(tmp_path, monkeypatch):
    """The params of a new workspace, which is the current directory."""
    create_workspace(tmp_path, [])
    monkeypatch.chdir(tmp_path)
    return tmp_path / "params.yaml"


def set_epochs(epochs):
    with open_workspace([{"train": {"epochs": epochs}}]) as params:
        return params.train.epochs


@pytest.mark.parametrize("lock_name", ["workspace", "train"])
def test_a_concurrent_command_fails_before_it_writes(params_file, lock_name):
    original_params = params_file.read_bytes()
    with acquire_lock(lock_name):
        result = run_command("flawline", "run", "--set", "train.epochs=80", status=1)
    assert "The workspace is busy" in result.stderr
    assert params_file.read_bytes() == original_params
    assert set_epochs(80) == load_params(params_file).train.epochs == 80


def test_the_params_stay_unchanged_during_a_plain_dvc_repro(params_file):
    original_params = params_file.read_bytes()
    Path("dvc.yaml").write_text(
        "stages: {wait: {cmd: echo started; cat > artifacts/wait, outs: [artifacts/wait]}}"
    )
    Path("artifacts").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["dvc", "repro"], env=os.environ | ENVIRONMENT, **pipes) as process:
        assert "started\n" in process.stdout
        with pytest.raises(FlawlineError, match="A DVC command is running"):
            set_epochs(80)
        process.communicate()
    assert params_file.read_bytes() == original_params


def test_a_failed_write_or_missing_data_leaves_the_params_unchanged(params_file, monkeypatch):
    original_params = params_file.read_bytes()
    monkeypatch.setattr(workspace, "write_bytes", limit_file_size(1000)(workspace.write_bytes))
    with pytest.raises(OSError, match=r"params\.yaml"):
        set_epochs(80)
    with pytest.raises(FlawlineError, match="is not a directory"):
        open_workspace([{"ingest": {"data": "missing"}}]).__enter__()
    assert params_file.read_bytes() == original_params
    assert list(Path().glob("params*")) == [Path("params.yaml")]


def test_dvc_never_records_params_that_were_edited_during_their_stage(params_file, monkeypatch):
    def edit_params(params, split_manifest_file, output_directory):
        params_file.write_text("ingest: {seed: 1}")

    monkeypatch.setattr("flawline.pipeline.stages.ingest.run_ingest", edit_params)
    monkeypatch.setenv("DVC_STAGE", "ingest")
    with pytest.raises(FlawlineError, match="changed while that stage ran"):
        run_workspace_stage(STAGES["ingest"], params_file)
    assert not Path("artifacts/ingest").exists()


def test_the_dvc_file_of_an_earlier_release_is_migrated_with_its_edits(params_file):
    yaml = YAML()
    path = Path("dvc.yaml")
    expected = yaml.load(format_dvc_file())
    released = yaml.load(path)
    del released["stages"]["fingerprint"]
    for stage in released["stages"].values():
        stage["deps"] = [name for name in stage["deps"] if "fingerprint" not in name]
    for document in (expected, released):
        document["stages"]["notify"] = {"cmd": "echo done", "deps": ["artifacts/register"]}
    yaml.dump(released, path)
    path.write_text(f"# Line 3\n{path.read_text()}")

    for epochs in (1, 2):
        set_epochs(epochs)
        assert YAML(typ="safe").load(path) == expected
    assert path.read_text().startswith("# Line 3\n")


def test_a_stage_names_its_missing_input(tmp_path):
    assert "flawline init" in run_command("flawline", "train", cwd=tmp_path, status=1).stderr
    run_command("flawline", "init", tmp_path)
    assert "dvc repro ingest" in run_command("flawline", "train", cwd=tmp_path, status=1).stderr
