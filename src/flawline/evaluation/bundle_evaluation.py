"""Evaluating a finished bundle on the test split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawline.config.params import EvaluateParams
from flawline.data.dataset import Dataset
from flawline.evaluation.average_precision import DetectionMetrics
from flawline.evaluation.confusion import compute_confusion_matrix
from flawline.evaluation.correlated_groups import find_correlated_groups
from flawline.evaluation.decision import Decision, decide_readiness
from flawline.evaluation.holdout import Holdout
from flawline.evaluation.image_metrics import compute_image_metrics
from flawline.evaluation.intervals import Rate
from flawline.evaluation.length_error import compute_length_metrics
from flawline.evaluation.metrics import (
    Metrics,
    compute_box_metrics,
    convert_image_metrics,
    convert_rates_to_metrics,
)
from flawline.evaluation.parts import PartGrouping
from flawline.evaluation.predictions import SplitPredictions, measure_latency_ms, predict_split
from flawline.evaluation.robustness import CorruptionResult, evaluate_robustness
from flawline.evaluation.training_mode import ANOMALY
from flawline.evaluation.verdicts import PartScores, compute_all_rates
from flawline.inference.inspector import BundleInspector
from flawline.inference.results import Inspection


@dataclass(frozen=True)
class BundleEvaluation:
    """A bundle's results on the test split.

    Attributes:
        model_id: The bundle's id.
        holdout: The test images, and the counts of the excluded ones.
        test: Their predictions.
        inspections: Their results, as `flawline predict` gives them.
        image_scores: Their scores by image and class.
        grouping: Their parts. Each image is one, unless `evaluate.verdict_unit` is `part`.
        box_metrics: None if mAP is undefined: without labelled boxes, or for an anomaly model.
        rates: The rates over those parts at the bundle's thresholds, by metric name.
        decision: The error rates compared with their targets.
        metrics: The scalar metrics of `metrics.json`.
        confusion_matrix: (C + 1, C + 1), from `compute_confusion_matrix`.
        robustness: The metrics under simulated conditions.
    """

    model_id: str
    holdout: Holdout
    test: SplitPredictions
    inspections: list[Inspection]
    image_scores: PartScores
    grouping: PartGrouping
    box_metrics: DetectionMetrics | None
    rates: dict[str, Rate]
    decision: Decision
    metrics: Metrics
    confusion_matrix: np.ndarray
    robustness: list[CorruptionResult]

    @property
    def class_metrics(self) -> dict[str, dict[str, float]]:
        """The per-class metrics of `metrics.json`, by metric name and then by class name."""
        if self.box_metrics is None:
            return {"ap50": {}, "ap50_95": {}}
        return {"ap50": self.box_metrics.ap50, "ap50_95": self.box_metrics.ap50_95}


def evaluate_bundle(
    params: EvaluateParams,
    bundle_directory: Path,
    dataset: Dataset,
    holdout: Holdout,
    training_mode: str,
) -> BundleEvaluation:
    """Evaluate on `holdout`. The bundle is loaded from its files, exactly as it is deployed."""
    inspector = BundleInspector.from_bundle(bundle_directory, threads=1)
    multithreaded_inspector = BundleInspector.from_bundle(bundle_directory)
    manifest = inspector.manifest
    thresholds = manifest.thresholds

    test = predict_split(inspector, dataset, holdout.records, with_polygons=True)
    correlated_groups = find_correlated_groups(dataset, test.records)
    image_scores = PartScores.from_predictions(test, manifest, correlated_groups)
    grouping = PartGrouping.from_records(test.records, manifest.parts)
    has_map = training_mode != ANOMALY and any(record.labels for record in test.records)
    box_metrics = test.metrics if has_map else None
    rates = compute_all_rates(image_scores, box_metrics, thresholds, grouping)
    # Unlike `image_scores`, these rank an image that has a quality error by its detections.
    model_scores = np.array(list(map(manifest.compute_class_scores, test.predictions))).max(axis=1)
    metrics: Metrics = {
        **compute_box_metrics(box_metrics, correlated_groups),
        **convert_image_metrics(compute_image_metrics(model_scores, image_scores.is_defective)),
        **convert_rates_to_metrics(rates),
        **compute_length_metrics(test.targets, test.predictions, thresholds),
        "latency_ms": measure_latency_ms(
            multithreaded_inspector, dataset, "test", thresholds.min()
        ),
        "threshold": manifest.threshold,
        "nms_iou": manifest.nms_iou,
    }
    return BundleEvaluation(
        model_id=str(inspector.model_id),
        holdout=holdout,
        test=test,
        inspections=[inspector.compute_verdict(prediction) for prediction in test.predictions],
        image_scores=image_scores,
        grouping=grouping,
        box_metrics=box_metrics,
        rates=rates,
        decision=decide_readiness(rates, params),
        metrics=metrics,
        confusion_matrix=compute_confusion_matrix(test.targets, test.predictions, thresholds),
        robustness=evaluate_robustness(inspector, dataset, test.records, has_map),
    )
