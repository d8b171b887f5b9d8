"""Verdicts from scores, and the rates of their errors, by image or by part of several images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from flawline.evaluation.average_precision import DetectionMetrics
from flawline.evaluation.intervals import Rate, estimate_rate
from flawline.evaluation.parts import PartGrouping
from flawline.evaluation.predictions import SplitPredictions
from flawline.inference.bundle import Manifest
from flawline.inference.rules import Rules
from flawline.structures.measurements import measure_outline
from flawline.structures.prediction import Prediction, convert_box_to_ring
from flawline.structures.target import Target

_MM_DECIMALS = 6  # as `Rules` rounds the sizes of detections


@dataclass(frozen=True)
class PartVerdicts:
    """The ground truth and the verdict of N images, or of N parts after `merge_images`.

    Attributes:
        is_defective: (N,), whether the labels fail the part.
        is_stopped: (N,), whether the verdict is `fail` or `error`.
        correlated_groups: (N,), from `find_correlated_groups`.
    """

    is_defective: np.ndarray
    is_stopped: np.ndarray
    correlated_groups: np.ndarray

    def merge_images(self, grouping: PartGrouping) -> "PartVerdicts":
        """Return a row for each part. It is stopped if any image is, or if it is incomplete."""
        return PartVerdicts(
            grouping.compute_maxima(self.is_defective),
            grouping.compute_maxima(self.is_stopped) | grouping.is_incomplete,
            grouping.compute_maxima(self.correlated_groups),  # a part's images share one group
        )

    def compute_rates(self) -> dict[str, Rate]:
        """Return the two error rates, accuracy, precision, recall and F1, by metric name."""

        def estimate_within(events: np.ndarray, population: np.ndarray) -> Rate:
            return estimate_rate(events[population], self.correlated_groups[population])

        is_defective, is_stopped = self.is_defective, self.is_stopped
        # With only good or only defective parts, accuracy, precision and F1 would describe the
        # split and not the model. This mask is then empty, which makes them unknown.
        is_counted = np.full(len(is_defective), is_defective.any() and not is_defective.all())
        jaccard = estimate_within(
            is_stopped & is_defective, (is_stopped | is_defective) & is_counted
        )
        return {
            "escape_rate": estimate_within(~is_stopped, is_defective),
            "false_reject_rate": estimate_within(is_stopped, ~is_defective),
            "accuracy": estimate_within(is_stopped == is_defective, is_counted),
            "precision": estimate_within(is_defective, is_stopped & is_counted),
            "recall": estimate_within(is_stopped, is_defective),
            "f1": _convert_jaccard_to_f1(jaccard),
        }


def _convert_jaccard_to_f1(jaccard: Rate) -> Rate:
    """Return F1 = 2J / (1 + J), with its confidence limits.

    F1 is not a binomial proportion, but it increases with the Jaccard index J, which is one.
    """
    return jaccard.model_copy(
        update={
            name: 2 * value / (1 + value)
            for name in ("value", "low", "high", "upper_bound")
            if (value := getattr(jaccard, name)) is not None
        }
    )


@dataclass(frozen=True)
class PartScores:
    """The ground truth and the class scores of N images, which give verdicts at any thresholds.

    After `merge_images`, the N rows are parts.

    Attributes:
        failing_classes: (N, C), whether the labels of each class fail the part.
        scores: (N, C), each class's score. All are 1 if the image quality check rejects the image.
        correlated_groups: (N,), from `find_correlated_groups`.
    """

    failing_classes: np.ndarray
    scores: np.ndarray
    correlated_groups: np.ndarray

    @classmethod
    def from_predictions(
        cls, split: SplitPredictions, manifest: Manifest, correlated_groups: np.ndarray
    ) -> Self:
        """Apply the rules of `manifest` to the predictions and to the labels of `split`."""
        scores = np.array(list(map(manifest.compute_class_scores, split.predictions)))
        scores[[bool(prediction.quality_error) for prediction in split.predictions]] = 1
        failing_classes = find_failing_classes(split.targets, split.classes, manifest.rules)
        return cls(failing_classes, scores, correlated_groups)

    def merge_images(self, grouping: PartGrouping, stop_incomplete: bool = True) -> "PartScores":
        """Return a row for each part, with the highest scores of its images.

        With `stop_incomplete`, a part that has too few images scores 1, which no threshold passes.
        """
        scores = grouping.compute_maxima(self.scores)
        if stop_incomplete:
            scores[grouping.is_incomplete] = 1
        return PartScores(
            grouping.compute_maxima(self.failing_classes),
            scores,
            grouping.compute_maxima(self.correlated_groups),  # a part's images share one group
        )

    @property
    def is_defective(self) -> np.ndarray:
        """(N,), whether the labels of any class fail the part."""
        return self.failing_classes.max(axis=1)

    def apply_thresholds(self, thresholds: np.ndarray) -> PartVerdicts:
        """Return the verdicts at the class `thresholds` (C,)."""
        is_stopped = (self.scores >= thresholds).max(axis=1)
        return PartVerdicts(self.is_defective, is_stopped, self.correlated_groups)

    def compute_relative_scores(self, thresholds: np.ndarray) -> np.ndarray:
        """Return each row's highest ratio (N,) of score to threshold. From 1, it is stopped."""
        return (self.scores / thresholds).max(axis=1)


def compute_all_rates(
    image_scores: PartScores,
    box_metrics: DetectionMetrics | None,
    thresholds: np.ndarray,
    grouping: PartGrouping | None = None,
) -> dict[str, Rate]:
    """Return `PartVerdicts.compute_rates` at `thresholds` (C,), and `strict_recall`.

    Strict recall also requires a true positive that reaches its threshold: a detection of the
    correct class at the correct location. It is unknown without `box_metrics`. The rates count the
    parts of `grouping`, or else the images.
    """
    verdicts = image_scores.apply_thresholds(thresholds)
    if grouping:
        verdicts = verdicts.merge_images(grouping)
    if box_metrics is None:
        return verdicts.compute_rates() | {"strict_recall": Rate()}
    is_defective = verdicts.is_defective
    reaches_threshold = box_metrics.scores >= thresholds[box_metrics.labels]
    matched_indices = box_metrics.image_indices[box_metrics.is_true_positive & reaches_threshold]
    if grouping:
        matched_indices = grouping.part_indices[matched_indices]
    is_localized = verdicts.is_stopped & np.isin(np.arange(len(is_defective)), matched_indices)
    strict_recall = estimate_rate(
        is_localized[is_defective], verdicts.correlated_groups[is_defective]
    )
    return verdicts.compute_rates() | {"strict_recall": strict_recall}


def find_failing_classes(
    targets: Sequence[Target], classes: Sequence[str], rules: Rules
) -> np.ndarray:
    """Return whether the labels of each class fail each part (N, C).

    A part is good if `rules` tolerate all of its labelled defects. A defect is measured from its
    outline, or from its box if it has none.
    """
    if rules.has_mm_limits:  # applied here, because a prediction's polygon has only one ring
        targets = [_remove_small_defects(target, classes, rules) for target in targets]
        rules = replace(rules, min_length_mm={}, min_width_mm={}, min_area_mm2={})
    predictions = (
        Prediction(target.boxes, target.labels, np.ones(len(target.labels))) for target in targets
    )
    return np.array(
        [rules.compute_class_scores(prediction, classes) > 0 for prediction in predictions]
    )


def _remove_small_defects(target: Target, classes: Sequence[str], rules: Rules) -> Target:
    """Return the defects of `target` that reach the millimetre limits of their classes."""
    assert rules.mm_per_pixel is not None
    scales = rules.mm_per_pixel ** np.array([1, 1, 2])
    limits_by_class = rules.min_length_mm, rules.min_width_mm, rules.min_area_mm2
    is_kept = np.ones(len(target.labels), bool)
    for index, label in enumerate(target.labels):
        outline = None if target.outlines is None else target.outlines[index]
        rings = [convert_box_to_ring(target.boxes[index])] if outline is None else outline
        sizes = np.round(scales * measure_outline(rings), _MM_DECIMALS)
        limits = [by_class.get(classes[label], 0) for by_class in limits_by_class]
        is_kept[index] = (sizes >= limits).all()
    return target[is_kept]
