"""Each input that DVC cannot track changes the fingerprint of the stages that read it."""

import os
import shutil
from pathlib import Path

import pytest
from support.datasets import write_files

from flawline import FlawlineError
from flawline.config.params import Params
from flawline.orchestration.dvc import fingerprints
from flawline.pipeline import graph
from flawline.pipeline.graph import PACKAGE, STAGES


@pytest.fixture
def find_changed_stages(tmp_path, monkeypatch):
    """A function that returns the stages whose fingerprint changed since its last call."""
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"data/a.jpg": "1", "weights": "1", "model/bundle.json": "1"})
    previous = {}

    def find_changed_stages(**sections):
        fingerprints.write_fingerprints(Params(ingest={"data": "data"}, **sections))
        current = {name: stage.fingerprint_file.read_text() for name, stage in STAGES.items()}
        changed = [name for name in STAGES if previous.get(name) != current[name]]
        previous.update(current)
        return changed

    find_changed_stages()
    return find_changed_stages


def test_data_behind_a_symlinked_directory_is_tracked(find_changed_stages, tmp_path):
    write_files(tmp_path, {"mounted/b.jpg": "1"})
    Path("data/broken.jpg").symlink_to("missing")
    os.utime("data/a.jpg", (0, 0))
    assert find_changed_stages(evaluate={"threshold": 0.5}) == []
    Path("data/linked").symlink_to(tmp_path / "mounted")
    assert find_changed_stages() == ["ingest"]

    file_stat = os.stat("mounted/b.jpg")
    Path("mounted/b.jpg").write_text("2")
    os.utime("mounted/b.jpg", ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    assert find_changed_stages() == ["ingest"]


@pytest.mark.parametrize(
    ("train", "file"),
    [({"backbone_weights": "weights"}, "weights"), ({"start_from": "model"}, "model/bundle.json")],
)
def test_the_initial_weights_are_tracked(find_changed_stages, train, file):
    find_changed_stages(train=train)
    Path(file).write_text("22")
    assert find_changed_stages(train=train) == ["train"]
    Path(file).unlink()
    with pytest.raises(FlawlineError, match="is not a"):
        find_changed_stages(train=train)


def test_start_from_without_a_registry_is_reported(find_changed_stages):
    with pytest.raises(FlawlineError, match=r"Copy mlflow\.db and mlruns/"):
        find_changed_stages(train={"start_from": "models:/flawline/1"})


def test_the_installed_code_is_tracked(find_changed_stages, tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "PACKAGE", shutil.copytree(PACKAGE, tmp_path / "flawline"))
    assert find_changed_stages() == []

    def modify_file(name):
        with (graph.PACKAGE / name).open("a") as file:
            file.write("\n")
        return find_changed_stages()

    assert {"train", "prune", "evaluate"} <= set(modify_file("postprocess/fragments.py"))
    assert modify_file("reporting/templates/style.css") == ["evaluate"]
    assert "train" not in modify_file("evaluation/thresholds.py")
    assert modify_file("serving/app.py") == []
    monkeypatch.setattr(fingerprints, "version", lambda _: "99.0")
    assert find_changed_stages() == list(STAGES)
