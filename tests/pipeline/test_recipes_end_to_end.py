"""The recipes through all eight stages."""

import json

import numpy as np
import pytest
from support.commands import run_command
from support.datasets import write_files
from support.local_cluster import LocalCluster
from support.workspaces import MINIMAL_TRAINING, create_small_workspace

from flawline import Inspector
from flawline.config.recipes import BASELINES, METHODS


@pytest.mark.slow
@pytest.mark.parametrize("name", [*METHODS, *BASELINES])
def test_dvc_and_kubeflow_register_the_same_model(name, tmp_path, mlflow_server):
    workspace = create_small_workspace(tmp_path / "line", "--recipe", f"{name}+small")
    run_command("flawline", "run", cwd=workspace)
    image_file = next(workspace.glob("artifacts/ingest/sample/JPEGImages/*"))
    dvc_result = Inspector.load(workspace / "artifacts/evaluate/model")(image_file)

    settings = [f"cluster.mlflow_uri={mlflow_server}", f"ingest.data={workspace}/sample.yaml"]
    settings += [f"register.name={name}", "cluster.retries=0"]
    run_command("flawline", "compile", *(f"--set={setting}" for setting in settings), cwd=workspace)
    LocalCluster(tmp_path / "root").run_pipeline(workspace / "pipeline.yaml")
    command = ["flawline", "predict", f"models:/{name}@challenger", image_file, "--json"]
    stdout = run_command(*command, env={"MLFLOW_TRACKING_URI": mlflow_server}).stdout
    kubeflow_result = json.loads(stdout)
    assert kubeflow_result["verdict"] == dvc_result.verdict != "error"
    assert kubeflow_result["model"] == dvc_result.model


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bolt-vgg", "svm"])
def test_a_recipe_trains_from_class_directories(name, tmp_path):
    rng = np.random.default_rng(0)
    images = {}
    for class_name, stripe_height in {"no_defect": 0, "crack": 4, "wear": 16}.items():
        for index in range(20):
            image = rng.integers(60, 160, (64, 64), np.uint8)
            top = rng.integers(40)
            image[top : top + stripe_height] += 90
            images[f"{class_name}/{index}.png"] = image
    workspace = tmp_path / "line"
    options = ["--data", write_files(tmp_path / "bolts", images), "--recipe", f"{name}+small"]
    run_command("flawline", "init", workspace, *options, *MINIMAL_TRAINING, "--set=train.epochs=30")
    run_command("flawline", "run", cwd=workspace)
    result = Inspector.load(workspace / "artifacts/evaluate/model")(images["wear/0.png"], 0.01)
    assert (result.defects[0].label, result.defects[0].box) == ("wear", [0, 0, 64, 64])
