"""The report: one self-contained HTML file."""

import base64
from importlib.metadata import version
from pathlib import Path

import jinja2
import numpy as np

from flawline.data.dataset import Dataset
from flawline.evaluation.average_precision import AREA_RANGES, evaluate_detections
from flawline.evaluation.bundle_evaluation import BundleEvaluation
from flawline.evaluation.calibration import Calibration
from flawline.evaluation.confusion import BACKGROUND_NAME
from flawline.evaluation.training_mode import (
    ANOMALY,
    format_training_mode,
    get_training_mode,
    has_validation_map,
)
from flawline.evaluation.verdicts import PartScores, compute_all_rates
from flawline.reporting.charts import SplitScores, plot_trade_off, plot_training
from flawline.reporting.galleries import create_galleries
from flawline.structures.records import (
    get_record_directory,
    get_selected_step,
    read_records,
)
from flawline.utils import console
from flawline.utils.provenance import get_git_commit


def render_report(
    output_directory: Path, dataset: Dataset, calibration: Calibration, evaluation: BundleEvaluation
) -> str:
    """Return the report's HTML. `output_directory` has the records of the stages up to evaluate."""
    records = read_records(output_directory)
    manifest = calibration.manifest
    thresholds = manifest.thresholds
    threshold = records["evaluate"].metrics["threshold"]
    test = evaluation.test
    test_scores = evaluation.image_scores.merge_images(evaluation.grouping)
    val_scores = calibration.image_scores.merge_images(calibration.grouping)
    has_val_map = has_validation_map(records)
    val_box_metrics = calibration.val.metrics_at_iou_50 if has_val_map else None

    def read_stage_image(stage: str, name: str) -> bytes | None:
        path = get_record_directory(output_directory, stage) / name
        return path.read_bytes() if path.is_file() else None

    template = _create_environment().get_template("report.html.jinja")
    return template.render(
        records=records,
        dataset_index=dataset.index,
        manifest=manifest,
        calibration=calibration,
        evaluation=evaluation,
        val_rates=compute_all_rates(
            calibration.image_scores, val_box_metrics, thresholds, calibration.grouping
        ),
        image_rates=evaluation.image_scores.apply_thresholds(thresholds).compute_rates(),
        test_scores=test_scores,
        test_verdicts=test_scores.apply_thresholds(thresholds),
        is_anomaly_model=get_training_mode(records) == ANOMALY,
        training_mode_sentence=format_training_mode(records),
        has_val_map=has_val_map,
        metrics_by_size={
            name: evaluate_detections(
                test.targets, test.predictions, test.classes, area_range, only_iou_50=True
            )
            for name, area_range in AREA_RANGES.items()
            if evaluation.box_metrics
        },
        confusion_names=[*test.classes, BACKGROUND_NAME],
        selected_step=get_selected_step(records["prune"]),
        galleries=create_galleries(
            dataset, manifest, calibration.val, test, evaluation.image_scores
        ),
        trade_off_chart=plot_trade_off(
            _compute_chart_scores(val_scores, thresholds, threshold),
            _compute_chart_scores(test_scores, thresholds, threshold),
            threshold,
        ),
        training_chart=plot_training(records["train"].history, has_val_map),
        read_stage_image=read_stage_image,
        git_commit=get_git_commit(),
        flawline_version=version("flawline"),
    )


def _create_environment() -> jinja2.Environment:
    """Return an environment that escapes all text, and raises on an undefined name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("flawline.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": console.format_percent,
        "base64": _encode_base64,
        "fixed": _format_fixed_point,
    }
    return environment


def _compute_chart_scores(
    part_scores: PartScores, class_thresholds: np.ndarray, threshold: float
) -> SplitScores:
    """Return one score per row, scaled so that each class's threshold maps to `threshold`."""
    scores = threshold * part_scores.compute_relative_scores(class_thresholds)
    is_defective = part_scores.is_defective
    return SplitScores(defective=scores[is_defective], good=scores[~is_defective])


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _format_fixed_point(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"
