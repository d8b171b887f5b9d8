"""The pipeline as users run it: through DVC, into a real MLflow store."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.commands import ENVIRONMENT, run_command
from support.workspaces import create_mlflow_client, list_runs, replace_in_file

from flawline import Inspector
from flawline.config.files import load_params
from flawline.data.dataset import Dataset
from flawline.structures.records import read_records
from flawline.utils.files import compute_fingerprint


def read_metrics(workspace):
    return json.loads((workspace / "reports/metrics.json").read_text())


def list_workspace_runs(workspace):
    return list_runs(create_mlflow_client(workspace))


def get_challenger_version(workspace):
    client = create_mlflow_client(workspace)
    return int(client.get_model_version_by_alias("flawline", "challenger").version)


def list_executed_stages(result):
    """Return the stages that a DVC command ran after the fingerprint stage, from its output."""
    first_stage, *other_stages = re.findall(r"Running stage '(\w+)'", result.stdout)
    assert first_stage == "fingerprint"
    return other_stages


def test_the_model_learns_the_sample_and_its_metrics_are_marked_synthetic(workspace):
    assert read_metrics(workspace)["map50"] > 0.5
    assert read_metrics(workspace)["synthetic"] is True


def test_the_metrics_match_pycocotools_on_the_output_of_predict(workspace, bundle, image_directory):
    dataset = Dataset(workspace / "artifacts/ingest")
    records = dataset.get_records("test")
    classes = dataset.index.classes
    files = [image_directory.parent / record.name for record in records]
    stdout = run_command("flawline", "predict", bundle, *files, "--json", "--min-score", 0).stdout
    lines = [json.loads(line) for line in stdout.splitlines()]

    def make_annotation(image_id, label, box, **fields):
        x0, y0, x1, y1 = box
        bbox = [x0, y0, x1 - x0, y1 - y0]
        area = (x1 - x0) * (y1 - y0)
        return {"image_id": image_id, "category_id": label, "bbox": bbox, "area": area, **fields}

    annotations = [
        make_annotation(image_id, label, box, iscrowd=0)
        for image_id, record in enumerate(records)
        for label, box in zip(record.labels, record.boxes, strict=True)
    ]
    detections = [
        make_annotation(
            image_id, classes.index(defect["label"]), defect["box"], score=defect["score"]
        )
        for image_id, line in enumerate(lines)
        for defect in line["defects"]
    ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image_id} for image_id in range(len(records))],
        "categories": [{"id": label} for label in range(len(classes))],
        "annotations": [
            annotation | {"id": annotation_id}
            for annotation_id, annotation in enumerate(annotations, 1)
        ],
    }
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(detections), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    metrics = read_metrics(workspace)
    assert [metrics["map50_95"], metrics["map50"]] == pytest.approx(reference.stats[:2], abs=1e-9)

    stored_lines = (workspace / "artifacts/evaluate/predictions.jsonl").read_text().splitlines()
    for line, evaluated in zip(lines, map(json.loads, stored_lines), strict=True):
        expected_defects = [
            defect for defect in line["defects"] if defect["score"] >= metrics["threshold"]
        ]
        assert (evaluated["verdict"], evaluated["defects"]) == (line["verdict"], expected_defects)

    verdicts = [
        (bool(record.labels), line["verdict"]) for record, line in zip(records, lines, strict=True)
    ]
    defective_count = sum(bool(record.labels) for record in records)
    assert metrics["escape_rate"] == verdicts.count((True, "pass")) / defective_count
    assert metrics["false_reject_rate"] == verdicts.count((False, "fail")) / (
        len(records) - defective_count
    )


def test_the_bundle_has_the_last_compression_step_within_the_tolerance(workspace, bundle):
    steps = read_records(workspace / "artifacts/prune")["prune"].details["steps"]
    assert [step["name"] for step in steps] == ["trained", "slimmed", "fine-tuned", "int8"]
    min_map50 = steps[0]["val_map50"] - load_params(workspace / "params.yaml").prune.tolerance
    assert [step["kept"] for step in steps] == [step["val_map50"] >= min_map50 for step in steps]
    selected_step = [step for step in steps if step["kept"]][-1]
    assert (bundle / "model.onnx").stat().st_size / 1e6 == selected_step["megabytes"]


def test_one_mlflow_run_has_the_params_metrics_and_artifacts_of_all_stages(workspace):
    client = create_mlflow_client(workspace)
    (run,) = list_runs(client)
    first_commit = run_command(
        "git", "rev-list", "--max-parents=0", "HEAD", cwd=workspace
    ).stdout.strip()
    assert run.info.status == "FINISHED"
    assert run.data.tags["mlflow.source.git.commit"] == first_commit
    assert len(run.data.tags["data_hash"]) == 64
    assert {"ingest.data", "anchors.k", "train.epochs", "prune.ratio"} <= run.data.params.keys()
    assert run.data.metrics["map50"] == read_metrics(workspace)["map50"]
    curve = client.get_metric_history(run.info.run_id, "train.box_loss")
    assert sorted(point.step for point in curve) == list(range(1, 13))
    artifact_paths = {
        file.path
        for stage in ("enhance", "anchors", "evaluate")
        for file in client.list_artifacts(run.info.run_id, stage)
    }
    assert {
        "enhance/before_and_after.jpg",
        "anchors/clusters.png",
        "evaluate/report.html",
    } < artifact_paths


def test_a_second_run_executes_no_stage_and_prints_the_summary(workspace):
    result = run_command("flawline", "run", cwd=workspace)
    assert list_executed_stages(result) == []
    assert "Test metrics on the synthetic sample" in result.stdout
    assert str(workspace / "reports/report.html") in result.stdout
    assert run_command("git", "status", "--short", cwd=workspace).stdout == ""


def test_register_restores_a_missing_version_once(clone):
    assert list_executed_stages(run_command("dvc", "repro", cwd=clone)) == ["register"]
    run_command("flawline", "register", cwd=clone)
    assert (
        len(create_mlflow_client(clone).search_model_versions())
        == len(list_workspace_runs(clone))
        == get_challenger_version(clone)
        == 1
    )


def test_a_new_threshold_does_not_retrain_and_gets_a_complete_separate_run(clone):
    run_command("flawline", "register", cwd=clone)
    result = run_command(
        "dvc", "exp", "run", "-n", "strict", "-S", "evaluate.threshold=0.9", cwd=clone
    )
    assert list_executed_stages(result) == ["evaluate", "register"]
    new_run, old_run = list_workspace_runs(clone)
    assert new_run.info.run_name == "strict"
    assert new_run.data.params == old_run.data.params | {"evaluate.threshold": "0.9"}
    assert (
        len(create_mlflow_client(clone).get_metric_history(new_run.info.run_id, "train.box_loss"))
        == 12
    )
    assert get_challenger_version(clone) == 2

    changes = json.loads(run_command("dvc", "metrics", "diff", "--json", cwd=clone).stdout)
    assert changes["reports/metrics.json"]["threshold"]["new"] == 0.9
    run_command("dvc", "plots", "show", cwd=clone)
    assert "val_map50" in (clone / "dvc_plots/index.html").read_text()

    run_command("flawline", "run", "--set", "evaluate.threshold=null", cwd=clone)
    assert (get_challenger_version(clone), len(list_workspace_runs(clone))) == (1, 2)


def test_a_killed_training_resumes_to_the_same_weights_in_one_run(workspace, clone):
    # Without its lock file and run cache, DVC cannot restore the first run's results.
    (clone / "dvc.lock").unlink()
    command = ["dvc", "repro", "--no-run-cache"]
    options = {"cwd": clone, "env": os.environ | ENVIRONMENT, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        while not (clone / ".checkpoints/train.pt").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    result = run_command(*command, cwd=clone)
    assert "Resuming after epoch" in result.stdout
    for path in ("artifacts/train/weights.safetensors", "artifacts/evaluate/model"):
        assert compute_fingerprint(clone / path) == compute_fingerprint(workspace / path)
    assert not list((clone / ".checkpoints").iterdir())
    (run,) = list_workspace_runs(clone)
    assert (
        len(create_mlflow_client(clone).get_metric_history(run.info.run_id, "train.box_loss")) == 12
    )


def test_a_warm_start_from_a_bundle_with_forced_enhancement(clone, bundle):
    settings = [
        f"train.start_from={bundle}",
        "train.epochs=1",
        "train.learning_rate=0.0001",
        "enhance.use=on",
        "enhance.chain=[{op: gamma, power: 0.95}]",
        "prune={ratio: 0, int8: false}",
    ]
    run_command("flawline", "run", *(f"--set={setting}" for setting in settings), cwd=clone)
    manifest = Inspector.load(clone / "artifacts/evaluate/model").manifest
    assert manifest.preprocessing.chain == [{"op": "gamma", "power": 0.95}]
    assert read_metrics(clone)["map50"] > 0.4
    inherited_hashes = read_records(clone / "artifacts/train")["train"].details["seen_before"]
    assert inherited_hashes == (bundle / "seen.txt").read_text().split()


def test_a_typo_in_the_last_section_stops_the_first_stage_and_keeps_the_artifacts(clone):
    original_hash = compute_fingerprint(clone / "artifacts")
    replace_in_file(clone / "params.yaml", "  name:", "  nmae:")
    result = run_command("flawline", "ingest", cwd=clone, status=1)
    assert result.stderr.strip().endswith("Did you mean register.name?")
    assert compute_fingerprint(clone / "artifacts") == original_hash


def test_a_failed_backbone_download_is_reported_and_keeps_the_weights(clone, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = run_command("flawline", "train", cwd=clone, status=1, env=offline)
    assert re.match(r"Error: train.backbone: .* could not be downloaded", result.stderr)
    assert (clone / "artifacts/train/weights.safetensors").is_file()
