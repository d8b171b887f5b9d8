"""`flawline compare`."""

import json
import statistics

import pytest
from support.commands import run_command
from support.workspaces import (
    MINIMAL_TRAINING,
    NO_COMPRESSION,
    create_mlflow_client,
    create_small_workspace,
    list_runs,
)

from flawline.inference.bundle import Manifest

WIDTH_VARIANTS = "narrow: {train: {width: 16}}\nwide: {train: {width: 24}}"
WIDE_TERMINAL = {"COLUMNS": "120"}


def read_comparison(workspace):
    """Return the metrics of each seed, by candidate."""
    return json.loads((workspace / "reports/comparison.json").read_text())["runs"]


def count_stage_outputs(workspace, stage):
    return len(list(workspace.glob(f"artifacts/compare/*/{stage}")))


def get_child_runs(workspace):
    """Return the MLflow runs' data by name, and assert that all have the same parent run."""
    runs = list_runs(create_mlflow_client(workspace))
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {run.info.run_name: run.data for run in runs if run is not parent}
    assert len(children) == len(runs) - 1
    assert {data.tags["mlflow.parentRunId"] for data in children.values()} == {parent.info.run_id}
    return children


def test_variants_share_stages_and_test_metrics_are_added_without_retraining(tmp_path):
    workspace = create_small_workspace(tmp_path / "line", NO_COMPRESSION)
    (workspace / "sizes.yaml").write_text(WIDTH_VARIANTS)
    command = ["flawline", "compare", "sizes.yaml", "--seeds=1"]
    stdout = run_command(*command, cwd=workspace, env=WIDE_TERMINAL).stdout
    assert "Training on" in stdout
    assert "Test mAP50" not in stdout
    comparison = read_comparison(workspace)
    assert list(comparison) == ["narrow", "wide"]
    for (metrics,) in comparison.values():
        assert f"{metrics['val_map50']:.3f}" in stdout
        assert "map50" not in metrics
    widths = {name: run.params["train.width"] for name, run in get_child_runs(workspace).items()}
    assert widths == {"narrow, seed 0": "16", "wide, seed 0": "24"}

    stdout = run_command(*command, "--test", cwd=workspace, env=WIDE_TERMINAL).stdout
    assert "Training on" not in stdout
    assert "Test mAP50" in stdout
    assert ["map50" in metrics for (metrics,) in read_comparison(workspace).values()] == [True] * 2
    counts = [count_stage_outputs(workspace, stage) for stage in ("enhance", "train", "evaluate")]
    assert counts == [1, 2, 2]


@pytest.mark.slow
def test_variants_and_a_recipe_are_compared_over_several_seeds(clone):
    (clone / "sizes.yaml").write_text(WIDTH_VARIANTS)
    (clone / "larger.yaml").write_text("ingest: {image_size: 128}\ntrain: {network: {head: svm}}")
    original_params = (clone / "params.yaml").read_bytes()
    command = ["flawline", "compare", "sizes.yaml", "larger.yaml", "--seeds=2"]
    command += [*MINIMAL_TRAINING, NO_COMPRESSION]
    stdout = run_command(*command, cwd=clone, env=WIDE_TERMINAL).stdout
    assert (clone / "params.yaml").read_bytes() == original_params
    assert "is not a neural network" in stdout
    assert "Test" not in stdout

    comparison = read_comparison(clone)
    assert list(comparison) == ["sizes/narrow", "sizes/wide", "larger.yaml"]
    scores = [metrics["val_map50"] for metrics in comparison["larger.yaml"]]
    assert f"{statistics.mean(scores):.3f} ± {statistics.stdev(scores):.3f}" in stdout
    assert (count_stage_outputs(clone, "enhance"), count_stage_outputs(clone, "train")) == (2, 6)
    prune_directories = clone.glob("artifacts/compare/*/prune")
    geometries = [Manifest.read(path).preprocessing.geometry for path in prune_directories]
    assert {geometry.input_size[0] for geometry in geometries} == {96, 128}

    assert "Training on" not in run_command(*command, cwd=clone).stdout
    child_runs = get_child_runs(clone)
    assert len(child_runs) == 6
    params = child_runs["sizes/wide, seed 1"].params
    assert (params["train.width"], params["train.seed"]) == ("24", "1")
    assert params["train.loss.box"] == "ciou"
