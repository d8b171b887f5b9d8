"""The evaluate stage and what reads its output, on a hand-made anomaly model."""

import json
import math
from dataclasses import replace

import cv2
import pytest
from scipy.special import expit, logit
from support.evaluation import make_record
from support.map_bundles import compute_score, make_image, write_anomaly_bundle
from support.structures import make_prediction

from flawline.config.params import EvaluateParams
from flawline.data.dataset import IMAGES_FILE, INDEX_FILE, SPLITS, Dataset, DatasetIndex
from flawline.evaluation.comparison import compare_models, find_regressed_metric
from flawline.inference.bundle import WEIGHTS_FILE, Manifest, PartConfig
from flawline.inference.inspector import BundleInspector
from flawline.orchestration.cross_validation import _pool_verdicts
from flawline.pipeline.stages.evaluate import run_evaluate
from flawline.structures.geometry import InputGeometry
from flawline.structures.polygons import encode_outline
from flawline.structures.prediction import convert_box_to_ring
from flawline.structures.records import StageRecord, read_records
from flawline.tracking.model_card import format_model_card

BOX = (32, 32, 160, 64)
GOOD_LEVELS = list(range(70, 90))
DEFECT_LEVEL = 255


def write_dataset(directory, test_levels):
    """Write parts of two images, from `make_image` of GOOD_LEVELS and of `test_levels`."""
    content, records = b"", []
    for split, levels in zip(SPLITS, (GOOD_LEVELS, GOOD_LEVELS, test_levels), strict=True):
        for level in levels:
            index = len(records)
            encoded = cv2.imencode(".png", make_image(level, index))[1].tobytes()
            fields = {"split": split, "offset": len(content), "length": len(encoded)}
            fields |= {"size": (256, 128), "part_id": str(index // 2), "split_group": index // 2}
            if level == DEFECT_LEVEL:
                fields |= {"boxes": [BOX], "outlines": [encode_outline([convert_box_to_ring(BOX)])]}
            records.append(make_record(f"{index:016}", **fields))
            content += encoded
    classes = ["crack"] if DEFECT_LEVEL in test_levels else []
    DatasetIndex(
        classes=classes,
        geometry=InputGeometry((128, 64)),
        channels=1,
        depth_curve=None,
        synthetic=False,
        records=records,
    ).write(directory / INDEX_FILE)
    (directory / IMAGES_FILE).write_bytes(content)
    return classes


def write_records(directory, classes):
    """Write the records of the stages up to prune, with the values that evaluate reads."""
    counts = {"images": 20, "good": 20, "boxes": dict.fromkeys(classes, 0)}
    step = {"name": "trained", "kept": True, "val_map50": 0, "val_map50_95": 0}
    step |= {"megabytes": 1, "mflops": 1, "latency_ms": 1, "val_escape_rate": 0}
    for record in (
        StageRecord(
            format=1,
            stage="ingest",
            params={"data": "data", "group_by": "folder"},
            tags={"data_hash": "0", "synthetic": "false"},
            details={"counts": dict.fromkeys(SPLITS, counts), "findings": []},
        ),
        StageRecord(stage="enhance", params={"use": "auto", "chain": []}),
        StageRecord(stage="anchors", params={}, details={"levels": []}),
        StageRecord(
            stage="train",
            details={"seen_before": []},
            params={},
            tags={"training_hash": "0", "training_mode": "anomaly"},
        ),
        StageRecord(format=1, stage="prune", params={"tolerance": 0.01}, details={"steps": [step]}),
    ):
        record.write_to_output(directory)


def evaluate_model(root, test_levels, **settings):
    """Run the stage under `root`, and return its metrics and its report."""
    classes = write_dataset(root / "ingest", test_levels)
    prune_directory = write_anomaly_bundle(root / "prune")
    (prune_directory / WEIGHTS_FILE).touch()
    manifest = Manifest.read(prune_directory)
    manifest = replace(manifest, classes=[*classes, "anomaly"], anomaly_label=len(classes))
    manifest.write(prune_directory)
    write_records(prune_directory, classes)
    (root / "evaluate").mkdir()
    directories = [root / name for name in ("ingest", "prune", "reports", "evaluate")]
    run_evaluate(EvaluateParams(**settings), *directories)
    metrics = json.loads((root / "reports/metrics.json").read_text())
    return metrics, (root / "reports/report.html").read_text()


def test_escapes_are_unknown_without_any_defect(tmp_path, capsys):
    metrics, report = evaluate_model(tmp_path, GOOD_LEVELS, by_class=True)
    # 10 independent parts: the margin is the minimum scale of 0.3 times log(1 / 11 / 0.05).
    expected_logit = logit(compute_score(89)) + 0.3 * math.log(20 / 11)
    assert metrics["threshold"] == pytest.approx(expit(expected_logit), abs=1e-5)
    assert (metrics["decision"], metrics["false_reject_rate"]) == ("unknown", 0)
    for name in ("escape_rate", "map50", "image_ap", "strict_recall", "length_error"):
        assert metrics[name] is None
    assert "measured on 20 good validation images" in report
    for text in (report, " ".join(capsys.readouterr().out.split())):
        assert "Training mode: anomaly, because the training split has 0 defective" in text

    inspector = BundleInspector.from_bundle(tmp_path / "evaluate/model")
    assert inspector(make_image(80)).verdict == "pass"
    assert inspector(make_image(0)).verdict == "error"
    assert inspector(cv2.GaussianBlur(make_image(80), (0, 0), 8)).verdict == "error"
    card = format_model_card(inspector.manifest, read_records(tmp_path / "evaluate"), {})
    assert "**Test escapes (95% interval):** unknown" in card
    assert "**Test mAP50:** undefined" in card
    dataset = Dataset(tmp_path / "ingest")
    differences = compare_models(inspector, inspector, dataset, dataset.get_records("test"))
    assert [difference.name for difference in differences] == ["false rejects"]


def test_test_defects_measure_the_model_by_part(tmp_path):
    # A defective part, a good part, a good part with a high score, and an incomplete good part.
    levels = [DEFECT_LEVEL, 80, 80, 80, 80, 150, 80]
    settings = {"verdict_unit": "part", "mm_per_pixel": 0.1, "min_length_mm": {"crack": 1}}
    metrics, report = evaluate_model(tmp_path, levels, frame_check=False, **settings)
    assert compute_score(89) < metrics["threshold"] < compute_score(100)  # from 10 parts
    assert (metrics["escape_rate"], metrics["false_reject_rate"]) == (0, pytest.approx(2 / 3))
    assert (metrics["image_ap"], metrics["image_auroc"], metrics["map50"]) == (1, 1, None)
    assert metrics["length_error_count"] == 1
    assert metrics["length_error"] < 0.2
    for text in ("2 of 3 good parts", "<th>By part</th>", "length is at least 1 mm", "<polygon"):
        assert text in report

    inspector = BundleInspector.from_bundle(tmp_path / "evaluate/model")
    assert inspector.manifest.parts == PartConfig("folder", 2)
    assert inspector.manifest.mm_per_pixel == 0.1
    assert _pool_verdicts([tmp_path / "evaluate"]).is_stopped.tolist() == [1, 0, 1, 1]
    dataset = Dataset(tmp_path / "ingest")
    differences = compare_models(inspector, inspector, dataset, dataset.get_records("test"))
    assert [difference.candidate for difference in differences] == [0, pytest.approx(2 / 3)]


def test_supervised_model_is_compared_with_an_anomaly_model_by_its_verdicts(tmp_path):
    write_dataset(tmp_path / "ingest", [DEFECT_LEVEL, 80, 80, 200])
    dataset = Dataset(tmp_path / "ingest")
    champion = BundleInspector.from_bundle(write_anomaly_bundle(tmp_path / "champion"))
    candidate = BundleInspector.from_bundle(tmp_path / "champion")
    candidate.manifest = replace(candidate.manifest, classes=["crack"], anomaly_label=None)
    candidate.detect_defects = lambda image, with_polygons: make_prediction(
        *([(*BOX, 0, 0.9)] if image.max() == DEFECT_LEVEL else [])
    )
    differences = compare_models(champion, candidate, dataset, dataset.get_records("test"))
    rows = [(change.name, change.champion, change.candidate) for change in differences]
    assert rows == [("escapes", 0, 0), ("false rejects", pytest.approx(1 / 3), 0)]
    assert find_regressed_metric(differences) is None
