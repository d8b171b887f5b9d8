"""`flawline cross-validate`."""

import json

import pytest
from support.commands import run_command
from support.workspaces import (
    NO_COMPRESSION,
    SMALL_IMAGE_COUNT,
    create_mlflow_client,
    create_small_workspace,
    list_runs,
    replace_in_file,
)

from flawline.config.params import Params
from flawline.data.dataset import Dataset
from flawline.evaluation.correlated_groups import find_correlated_groups


def check_cross_validation(workspace, image_count):
    """Run two folds twice. Asserts that each image is tested once, and that nothing retrains."""
    command = ["flawline", "cross-validate", "--folds", 2]
    assert run_command(*command, cwd=workspace).stdout.count("Training on") >= 2
    files = sorted(workspace.glob("artifacts/folds/*/evaluate/predictions.jsonl"))
    predictions = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    image_names = {prediction["image"] for prediction in predictions}
    assert len(image_names) == len(predictions) == image_count
    verdicts = [prediction["verdict"] for prediction in predictions if prediction["defective"]]
    result = json.loads((workspace / "reports/cross_validation.json").read_text())
    assert result["escape_rate"] == verdicts.count("pass") / len(verdicts)

    assert "Training on" not in run_command(*command, cwd=workspace).stdout
    runs = list_runs(create_mlflow_client(workspace))
    assert sorted(run.info.run_name for run in runs) == ["fold 1", "fold 2"]


def test_each_image_is_tested_once_and_correlated_images_share_a_split(tmp_path):
    workspace = create_small_workspace(tmp_path / "line", NO_COMPRESSION)
    check_cross_validation(workspace, SMALL_IMAGE_COUNT)

    dataset = Dataset(workspace / "artifacts/ingest")
    groups = find_correlated_groups(dataset, dataset.index.records).tolist()
    for fold in ("1", "2"):
        fold_directory = workspace / "artifacts/folds" / fold
        records = Dataset(fold_directory / "ingest").index.records
        assert [record.split_group for record in records] == groups
        assert len({(record.split_group, record.split) for record in records}) == len(set(groups))
        assert (fold_directory / "report.html").is_file()
    assert not (workspace / "reports/report.html").exists()


@pytest.mark.slow
def test_the_default_detector_is_cross_validated(clone):
    params_file = clone / "params.yaml"
    replace_in_file(params_file, " epochs: 12", " epochs: 1")
    replace_in_file(params_file, f" ratio: {Params().prune.ratio}", " ratio: 0")
    replace_in_file(params_file, " int8: true", " int8: false")
    check_cross_validation(clone, image_count=160)
