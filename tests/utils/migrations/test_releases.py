"""What each released commit wrote opens in this release. scripts/archive_release.py made them."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from archive_release import SITE_CUSTOMIZATION
from mlflow import pyfunc
from pandas import DataFrame
from support import micro_backbone
from support.commands import run_command

from flawline import Inspector
from flawline.config.cluster import load_cluster
from flawline.config.files import load_params
from flawline.data.dataset import Dataset
from flawline.data.preprocessed import VARIANTS_FILE, PreprocessingVariants, load_split
from flawline.data.split_manifest import SplitManifest
from flawline.engine.training_config import TRAINING_CONFIG_FILE, TrainingConfig
from flawline.imaging.preprocess import convert_to_batch
from flawline.inference.session import open_session
from flawline.models.spec import ANCHORS_FILE, Anchors
from flawline.models.weights import load_detector
from flawline.pipeline.graph import STAGES
from flawline.pipeline.runner import StagePaths, run_stage
from flawline.structures.records import read_records
from flawline.tracking.registration import Registration
from flawline.transforms.policy import POLICY_FILE, AugmentationPolicy
from flawline.utils.migrations.bundle import BUNDLE_VERSION

ARCHIVE_DIRECTORY = Path(__file__).with_name("releases")
# In the order of their bundle formats, from 1.
COMMITS = ["4ef8018", "9207cac", "bd5dc11", "69f4e26", "bc7420b", "5b654d5"]
BUNDLE = Path("artifacts/evaluate/model")


def extract_release(commit, directory, monkeypatch):
    """Extract the workspace of `commit` into `directory`, and make it the working directory."""
    with tarfile.open(ARCHIVE_DIRECTORY / f"{commit}.tar.xz") as archive:
        archive.extractall(directory)
    monkeypatch.chdir(directory)


@pytest.fixture(params=COMMITS)
def release(request, tmp_path, monkeypatch):
    extract_release(request.param, tmp_path, monkeypatch)
    return request.param


def assert_results_as_released(inspect):
    """`inspect` takes an image's path, and returns its result with every defect from 0.002."""
    expected_results = list(map(json.loads, Path("expected.jsonl").read_text().splitlines()))
    assert len(expected_results) == 6
    for expected in expected_results:
        actual = inspect(expected["image"])
        assert actual["verdict"] == expected["verdict"]
        # Further down the list, another CPU's rounding may reorder detections.
        assert len(expected["defects"]) >= 3
        for defect, released in zip(actual["defects"][:3], expected["defects"][:3], strict=True):
            assert defect["label"] == released["label"]
            assert defect["score"] == pytest.approx(released["score"], rel=1e-3)
            assert defect["box"] == pytest.approx(released["box"], abs=0.05)


def test_the_bundle_predicts_as_released(release):
    assert json.loads((BUNDLE / "bundle.json").read_bytes())["format"] == COMMITS.index(release) + 1
    inspector = Inspector.load(BUNDLE)
    assert_results_as_released(lambda image: inspector(image, 0.002).to_dict())


def test_the_registered_version_predicts_as_released(release):
    inspector = Inspector.load("models:/flawline/1")
    assert inspector.version == 1
    assert_results_as_released(lambda image: inspector(image, 0.002).to_dict())


def test_the_mlflow_model_loads_beside_the_installed_package(release, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow adds the model's code to it
    (model_directory,) = Path("mlruns").glob("*/artifacts/model")
    images = sorted(Path("images").iterdir())
    rows = DataFrame({"image": [image.read_bytes() for image in images]})
    results = pyfunc.load_model(str(model_directory)).predict(rows)
    assert results == [Inspector.load(BUNDLE)(image).to_dict() for image in images]


def test_the_weights_give_the_outputs_of_the_released_onnx_model(release):
    inspector = Inspector.load(BUNDLE)
    image = inspector.manifest.preprocessing(inspector.read_pixels("images/part_0001.jpg"))
    batch = convert_to_batch(image[None])
    with torch.no_grad():
        outputs = load_detector(BUNDLE / "weights.safetensors").forward_export(torch.tensor(batch))
    boxes, scores = open_session(BUNDLE / "model.onnx").run(["boxes", "scores"], {"image": batch})
    np.testing.assert_allclose(outputs["boxes"], boxes, rtol=1e-3, atol=0.01)
    np.testing.assert_allclose(outputs["scores"], scores, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("commit", COMMITS[2:])
def test_the_weights_of_every_other_head_load(commit, tmp_path, monkeypatch):
    extract_release(commit, tmp_path, monkeypatch)
    heads = {path.stem: load_detector(path).spec.network.head for path in Path("weights").iterdir()}
    assert heads == {name: name for name in ("anchor", "contours", "rcnn", "retinanet", "svm")}


def test_the_index_and_the_variants_describe_the_stored_images(release):
    dataset, enhance_directory = Dataset(Path("artifacts/ingest")), Path("artifacts/enhance")
    entries = json.loads(Path("artifacts/ingest/index.json").read_bytes())["entries"]
    expected_groups = [entry.get("group", index) for index, entry in enumerate(entries)]
    assert [record.split_group for record in dataset.index.records] == expected_groups
    assert len(expected_groups) == 40
    assert not dataset.index.has_part_ids
    variants = PreprocessingVariants.read(enhance_directory / VARIANTS_FILE)
    preprocessing = variants.preprocessing["enhanced"]
    assert preprocessing.geometry == dataset.index.geometry
    stored_images = load_split(dataset, enhance_directory, "train").images["enhanced"]
    for record, image in zip(dataset.get_records("train"), stored_images, strict=True):
        np.testing.assert_allclose(preprocessing(dataset.read_pixels(record)), image, atol=2)


@pytest.mark.slow
def test_evaluate_runs_on_the_released_artifacts(release):
    params = load_params(Path("params.yaml")).evaluate
    run_stage(STAGES["evaluate"], params, StagePaths({n: Path("artifacts", n) for n in STAGES}))
    assert json.loads((BUNDLE / "bundle.json").read_bytes())["format"] == BUNDLE_VERSION
    assert Inspector.load(BUNDLE)("images/part_0001.jpg").verdict == "fail"


def test_the_other_files_of_the_workspace_open(release):
    artifacts = Path("artifacts")
    params = load_params(Path("params.yaml"))
    assert params.train.epochs == 60
    assert AugmentationPolicy.read(artifacts / "augment" / POLICY_FILE).augment == params.augment
    assert TrainingConfig.read(artifacts / "train" / TRAINING_CONFIG_FILE).variant == "enhanced"
    levels = Anchors.read(artifacts / "anchors" / ANCHORS_FILE).levels
    assert levels == load_detector(BUNDLE / "weights.safetensors").spec.levels
    assert set(read_records(artifacts / "evaluate")) == set(STAGES) - {"register"}
    assert read_records(artifacts / "train")["train"].tags["training_mode"] == "supervised"
    assert Registration.read(artifacts / "register/version.json").uri == "models:/flawline/1"
    if release != COMMITS[0]:  # which had neither file
        assert len(SplitManifest.read(Path("splits.json")).get_assignment(params.ingest)) == 40
        assert load_cluster(Path("cluster.yaml"), []).format == 1


@pytest.mark.slow
def test_the_workspace_trains_on_from_its_registered_version(release, tmp_path_factory):
    site_directory = tmp_path_factory.mktemp("site")
    shutil.copy(micro_backbone.__file__, site_directory)
    (site_directory / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)
    run_command("git", "init")
    settings = "--set=train={start_from: 'models:/flawline/1', epochs: 2}"
    run_command("flawline", "run", settings, env={"PYTHONPATH": str(site_directory)})
    assert Registration.read(Path("artifacts/register/version.json")).version == 2
    inspector = Inspector.load("models:/flawline/1")
    assert_results_as_released(lambda image: inspector(image, 0.002).to_dict())
