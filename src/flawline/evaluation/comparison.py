"""A paired comparison of two models, with a confidence interval for each difference."""

from dataclasses import dataclass, replace

import numpy as np

from flawline.data.dataset import Dataset, ImageRecord
from flawline.data.split_manifest import DIGEST_LENGTH
from flawline.evaluation.average_precision import DetectionMetrics, evaluate_detections
from flawline.evaluation.bootstrap import bootstrap_map50, bootstrap_rate
from flawline.evaluation.correlated_groups import find_correlated_groups
from flawline.evaluation.intervals import ALPHA
from flawline.evaluation.parts import PartGrouping
from flawline.evaluation.predictions import predict_split
from flawline.evaluation.verdicts import PartVerdicts, find_failing_classes
from flawline.inference.inspector import BundleInspector
from flawline.utils.errors import FlawlineError

_MAP50_TOLERANCE = 0.005
_ESCAPES = "escapes"
_INTERVAL_QUANTILES = (ALPHA / 2, 1 - ALPHA / 2)


@dataclass(frozen=True)
class Difference:
    """One metric of the champion and of the candidate, on the same images.

    Attributes:
        name: The metric's name, for messages.
        champion: The champion's value.
        candidate: The candidate's value.
        low: The lower end of the 95% confidence interval of `candidate - champion`.
        high: Its upper end.
        higher_is_better: True for mAP50, and False for an error rate.
        tolerance: The largest change that counts as a tie.
    """

    name: str
    champion: float
    candidate: float
    low: float
    high: float
    higher_is_better: bool
    tolerance: float = 0

    @property
    def direction(self) -> int:
        """1 if the candidate is better on these images, -1 if it is worse, and 0 for a tie."""
        change = self.candidate - self.champion
        if abs(change) > self.tolerance:
            return 1 if (change > 0) == self.higher_is_better else -1
        return 0

    @property
    def is_significant(self) -> bool:
        """Whether the confidence interval excludes 0."""
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class _ModelResult:
    """One model's results on the N compared images."""

    is_passed: np.ndarray  # (N,) bool
    box_metrics: DetectionMetrics | None  # None if mAP is undefined


def select_unseen_test_images(dataset: Dataset, training_hashes: set[str]) -> list[ImageRecord]:
    """Return the test records whose split group has no image in `training_hashes`.

    `training_hashes` has the SHA-256 prefixes of the images that trained or validated a model.
    """
    records = dataset.index.records
    if not all(record.digest for record in records):
        raise FlawlineError(
            "The ingested data is of an older format, which has no image hashes. "
            "Run `dvc repro -f ingest`."
        )
    seen_groups = {
        record.split_group for record in records if record.digest[:DIGEST_LENGTH] in training_hashes
    }
    test_records = dataset.get_records("test")
    return [record for record in test_records if record.split_group not in seen_groups]


def find_excluded_kind(records: list[ImageRecord], remaining: list[ImageRecord]) -> str | None:
    """Return the kind of test image that `records` has and its subset `remaining` needs but lacks.

    That is "defective test image", or "test image" if `records` has no defects, or else None.
    """
    if any(record.labels for record in records):
        return None if any(record.labels for record in remaining) else "defective test image"
    return None if remaining else "test image"


def compare_models(
    champion: BundleInspector,
    candidate: BundleInspector,
    dataset: Dataset,
    records: list[ImageRecord],
) -> list[Difference]:
    """Return the differences in escapes, false rejects and mAP50 on `records`, in that order.

    A rate is omitted if `records` has no image for it, and mAP50 if it is undefined for either
    model. The rates count parts if the candidate does. Both models get the same resamples.
    """
    correlated_groups = find_correlated_groups(dataset, records)
    # Classes are matched by name, and the candidate's rules define which parts are defective.
    classes = list(
        dict.fromkeys(
            [*dataset.index.classes, *champion.manifest.classes, *candidate.manifest.classes]
        )
    )
    targets = [record.get_target() for record in records]
    is_defective = find_failing_classes(targets, classes, candidate.manifest.rules).max(axis=1)
    champion_result = _evaluate_model(champion, dataset, records, classes)
    candidate_result = _evaluate_model(candidate, dataset, records, classes)

    grouping = PartGrouping.from_records(records, candidate.manifest.parts)
    champion_verdicts, verdicts = (
        PartVerdicts(is_defective, ~result.is_passed, correlated_groups).merge_images(grouping)
        for result in (champion_result, candidate_result)
    )
    champion_errors = champion_verdicts.is_stopped != verdicts.is_defective
    candidate_errors = verdicts.is_stopped != verdicts.is_defective

    def compare_error_rates(name: str, population: np.ndarray) -> Difference:
        champion_rates = bootstrap_rate(champion_errors, population, verdicts.correlated_groups)
        candidate_rates = bootstrap_rate(candidate_errors, population, verdicts.correlated_groups)
        low, high = np.nanquantile(candidate_rates - champion_rates, _INTERVAL_QUANTILES).tolist()
        return Difference(
            name,
            champion=float(champion_errors[population].mean()),
            candidate=float(candidate_errors[population].mean()),
            low=low,
            high=high,
            higher_is_better=False,
        )

    populations = {_ESCAPES: verdicts.is_defective, "false rejects": ~verdicts.is_defective}
    differences = [
        compare_error_rates(name, mask) for name, mask in populations.items() if mask.any()
    ]
    champion_metrics, candidate_metrics = champion_result.box_metrics, candidate_result.box_metrics
    if champion_metrics and candidate_metrics:
        differences.append(_compare_map50(champion_metrics, candidate_metrics, correlated_groups))
    return differences


def _evaluate_model(
    inspector: BundleInspector, dataset: Dataset, records: list[ImageRecord], classes: list[str]
) -> _ModelResult:
    """Run `inspector` on `records`, with its labels mapped to the common class list `classes`."""
    split = predict_split(inspector, dataset, records)
    verdicts = [inspector.compute_verdict(prediction).verdict for prediction in split.predictions]
    label_map = np.array([classes.index(name) for name in split.classes])
    predictions = [
        replace(prediction, labels=label_map[prediction.labels]) for prediction in split.predictions
    ]
    is_passed = np.array([verdict == "pass" for verdict in verdicts])
    anomaly_label = inspector.manifest.anomaly_label
    finds_only_anomalies = anomaly_label is not None and all(
        (prediction.labels == anomaly_label).all() for prediction in split.predictions
    )
    if finds_only_anomalies or not any(record.labels for record in records):
        return _ModelResult(is_passed, None)
    return _ModelResult(
        is_passed, evaluate_detections(split.targets, predictions, classes, only_iou_50=True)
    )


def _compare_map50(
    champion: DetectionMetrics, candidate: DetectionMetrics, correlated_groups: np.ndarray
) -> Difference:
    champion_values = bootstrap_map50(champion, correlated_groups)
    candidate_values = bootstrap_map50(candidate, correlated_groups)
    low, high = np.nanquantile(candidate_values - champion_values, _INTERVAL_QUANTILES).tolist()
    return Difference(
        "mAP50",
        champion=champion.map50,
        candidate=candidate.map50,
        low=low,
        high=high,
        higher_is_better=True,
        tolerance=_MAP50_TOLERANCE,
    )


def find_regressed_metric(differences: list[Difference]) -> str | None:
    """Return the name of the metric that makes the candidate worse, if any.

    Any increase in escapes does, whatever else improves. Otherwise the significant differences
    decide or, if there are none, the first metric that differs.
    """
    changes = [difference for difference in differences if difference.direction]
    decisive_changes = [
        change for change in changes if change.is_significant or change.name == _ESCAPES
    ] or changes[:1]
    return next((change.name for change in decisive_changes if change.direction < 0), None)
