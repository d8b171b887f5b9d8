"""The contract between the runner and the stages' functions."""

import inspect
from pathlib import Path

import pytest

from flawline import FlawlineError
from flawline.config.params import Params
from flawline.pipeline import runner
from flawline.pipeline.graph import STAGES
from flawline.pipeline.runner import StagePaths, import_stage_function, run_stage


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_function_takes_the_paths_that_its_stage_declares(name):
    arguments = StagePaths(dict.fromkeys(STAGES, Path())).get_arguments(STAGES[name])
    parameters = inspect.signature(import_stage_function(STAGES[name])).parameters
    assert list(parameters) == ["params", *arguments, "output_directory"]


def test_a_checkpoint_location_keeps_its_scheme_and_has_the_cache_key():
    train = STAGES["train"]
    assert StagePaths({}).get_checkpoint_file(train) == Path(".checkpoints/train.pt")
    paths = StagePaths({}, cache_key="0a", checkpoint_directory="s3://plant/checkpoints")
    assert paths.get_checkpoint_file(train) == "s3://plant/checkpoints/train-0a.pt"


def test_only_a_successful_run_replaces_the_output_and_removes_the_checkpoint(
    tmp_path, monkeypatch
):
    def fake_train(params, checkpoint_file, output_directory, **_):
        checkpoint_file.write_text("")
        (output_directory / f"epochs-{params.epochs}").write_text("")
        if params.epochs == 2:
            raise FlawlineError("interrupted")

    def run_train(epochs):
        paths = StagePaths({name: tmp_path / name for name in STAGES}, None, tmp_path)
        run_stage(STAGES["train"], Params(train={"epochs": epochs}).train, paths)

    def list_files():
        return sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))

    monkeypatch.setattr(runner, "import_stage_function", lambda stage: fake_train)
    run_train(epochs=1)
    with pytest.raises(FlawlineError, match="interrupted"):
        run_train(epochs=2)
    assert list_files() == ["train", "train.pt", "train/epochs-1"]
    run_train(epochs=3)
    assert list_files() == ["train", "train/epochs-3"]
