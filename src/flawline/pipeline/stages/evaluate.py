"""Stage 7: calibrate the model on validation, write the bundle, test it, and write the report."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

from flawline.config.params import EvaluateParams
from flawline.data.dataset import Dataset
from flawline.data.split_manifest import DIGEST_LENGTH
from flawline.evaluation.average_precision import DetectionMetrics
from flawline.evaluation.bundle_evaluation import BundleEvaluation, evaluate_bundle
from flawline.evaluation.calibration import Calibration, calibrate_model
from flawline.evaluation.confusion import BACKGROUND_NAME
from flawline.evaluation.holdout import select_test_images
from flawline.evaluation.operating_points import TradeOff
from flawline.evaluation.parts import create_part_config
from flawline.evaluation.training_mode import SUPERVISED, format_training_mode, get_training_mode
from flawline.inference.bundle import (
    MODEL_FILE,
    TRAINING_HASHES_FILE,
    WEIGHTS_FILE,
    Manifest,
    verify_file,
)
from flawline.pipeline.graph import BUNDLE_DIRECTORY, METRICS_FILE, REPORT_FILE
from flawline.reporting.report import render_report
from flawline.structures.records import (
    StageRecord,
    create_class_metrics,
    get_record_directory,
    inherit_records,
    read_records,
)
from flawline.utils import console

PREDICTIONS_FILE = "predictions.jsonl"
_PRECISION_RECALL_FILE = "precision_recall.csv"


def run_evaluate(
    params: EvaluateParams,
    ingest_directory: Path,
    prune_directory: Path,
    reports_directory: Path,
    output_directory: Path,
) -> None:
    """Write the bundle and its test results, and `metrics.json` and the report."""
    dataset = Dataset(ingest_directory)
    records = read_records(prune_directory)
    training_mode = get_training_mode(records)
    group_by = records["ingest"].params.get("group_by")
    parts = create_part_config(params, dataset.index.records, group_by)
    # The hashes of the images that trained or validated the `train.start_from` model.
    inherited_hashes = set(records["train"].details["seen_before"])
    holdout = select_test_images(dataset, inherited_hashes, counts_parts=parts is not None)

    manifest = replace(Manifest.read(prune_directory), parts=parts)
    calibration = calibrate_model(
        params, prune_directory / MODEL_FILE, manifest, dataset, training_mode
    )
    bundle_directory = output_directory / BUNDLE_DIRECTORY
    training_hashes = inherited_hashes | _get_training_hashes(dataset)
    _write_bundle(calibration.manifest, training_hashes, prune_directory, bundle_directory)
    evaluation = evaluate_bundle(params, bundle_directory, dataset, holdout, training_mode)

    inherit_records(output_directory, prune_directory)
    _create_record(params, calibration, evaluation).write_to_output(output_directory)
    _write_precision_recall(evaluation.box_metrics, output_directory / _PRECISION_RECALL_FILE)
    _write_predictions(evaluation, parts is not None, output_directory / PREDICTIONS_FILE)

    is_synthetic = dataset.index.synthetic
    reports_directory.mkdir(parents=True, exist_ok=True)
    _write_metrics(
        params, evaluation, training_mode, is_synthetic, reports_directory / METRICS_FILE
    )
    report = render_report(output_directory, dataset, calibration, evaluation)
    for directory in (reports_directory, get_record_directory(output_directory, "evaluate")):
        (directory / REPORT_FILE).write_text(report, encoding="utf-8")
    console.stdout.print(format_training_mode(records))
    if training_mode != SUPERVISED:
        threshold = calibration.manifest.threshold
        console.stdout.print(f"The threshold of {threshold:.3f} was {calibration.threshold_basis}.")
    _print_summary(evaluation, calibration.trade_off, is_synthetic, reports_directory / REPORT_FILE)


def _get_training_hashes(dataset: Dataset) -> set[str]:
    """Return the SHA-256 prefixes of the train and validation images."""
    records = dataset.get_records("train") + dataset.get_records("val")
    return {record.digest[:DIGEST_LENGTH] for record in records}


def _write_bundle(
    manifest: Manifest, training_hashes: set[str], prune_directory: Path, bundle_directory: Path
) -> None:
    bundle_directory.mkdir()
    for name in (MODEL_FILE, WEIGHTS_FILE):
        shutil.copyfile(verify_file(prune_directory, name), bundle_directory / name)
    lines = [f"{image_hash}\n" for image_hash in sorted(training_hashes)]
    (bundle_directory / TRAINING_HASHES_FILE).write_text("".join(lines))
    manifest.write(bundle_directory)


def _create_record(
    params: EvaluateParams, calibration: Calibration, evaluation: BundleEvaluation
) -> StageRecord:
    """Return the stage's record. Unknown metrics are omitted, because MLflow stores no nulls."""
    metrics = {name: value for name, value in evaluation.metrics.items() if value is not None}
    for name, values_by_class in evaluation.class_metrics.items():
        metrics |= create_class_metrics(name, values_by_class)
    return StageRecord(
        stage="evaluate",
        params=params.model_dump(),
        tags={"model_id": evaluation.model_id, "decision": evaluation.decision.status},
        metrics=metrics,
        details={
            "basis": calibration.threshold_basis,
            "decision": evaluation.decision,
            "exclusions": evaluation.holdout.format_exclusions(),
            "trade_off": calibration.trade_off,
            "operating_range": calibration.operating_range,
            "confusion": {
                "names": [*evaluation.test.classes, BACKGROUND_NAME],
                "counts": evaluation.confusion_matrix.tolist(),
            },
            "nms_sweep": list(calibration.map50_by_nms_iou.items()),
            "robustness": evaluation.robustness,
        },
    )


def _write_precision_recall(box_metrics: DetectionMetrics | None, path: Path) -> None:
    """Write the precision-recall curve at IoU 0.5, averaged over the classes, as CSV."""
    class_curves = [curves[0] for curves in box_metrics.precision.values()] if box_metrics else []
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["recall", "precision"])
        for recall_percent, precisions in enumerate(zip(*class_curves, strict=True)):
            writer.writerow([recall_percent / 100, sum(precisions) / len(precisions)])


def _write_predictions(evaluation: BundleEvaluation, counts_parts: bool, path: Path) -> None:
    """Write each test image's inspection result, ground truth and correlated group as a line.

    With `counts_parts`, a line also has the image's part, and whether that has too few images.
    """
    grouping = evaluation.grouping
    rows = zip(
        evaluation.test.records,
        evaluation.inspections,
        evaluation.image_scores.is_defective.tolist(),
        evaluation.image_scores.correlated_groups.tolist(),
        grouping.is_incomplete[grouping.part_indices].tolist(),
        strict=True,
    )
    with path.open("w", encoding="utf-8") as file:
        for record, inspection, is_defective, correlated_group, is_incomplete in rows:
            values = {
                "image": record.name,
                **inspection.to_dict(),
                "defective": is_defective,
                "group": correlated_group,
            }
            if counts_parts:
                values |= {"part": record.part_id, "part_incomplete": is_incomplete}
            file.write(json.dumps(values) + "\n")


def _write_metrics(
    params: EvaluateParams,
    evaluation: BundleEvaluation,
    training_mode: str,
    is_synthetic: bool,
    path: Path,
) -> None:
    values = {
        "decision": evaluation.decision.status,
        **evaluation.metrics,
        **evaluation.class_metrics,
        "training_mode": training_mode,
        "verdict_unit": params.verdict_unit,
        "synthetic": is_synthetic,
    }
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _print_summary(
    evaluation: BundleEvaluation, trade_off: TradeOff | None, is_synthetic: bool, report_file: Path
) -> None:
    """Print the decision and the APs, and the operating points if the user has to choose one."""
    decision = evaluation.decision
    lines = [decision.headline, *decision.reasons, *evaluation.holdout.format_exclusions()]
    if trade_off and (decision.status == "missed" or not trade_off.meets_both_targets):
        lines += trade_off.format_lines()
    if incomplete_count := int(evaluation.grouping.is_incomplete.sum()):
        lines.append(
            f"Test parts that count as rejected because they have fewer images than "
            f"evaluate.images_per_part: {incomplete_count}."
        )
    console.stdout.print("\n  ".join(lines))
    qualifier = " on synthetic images" if is_synthetic else ""
    sentences = [
        f"Test {title} is {value:.3f}{qualifier}."
        for name, title in (("image_ap", "image AP"), ("map50", "mAP50"))
        if (value := evaluation.metrics[name]) is not None
    ]
    console.stdout.print(" ".join([*sentences, f"Report: {report_file}"]))
