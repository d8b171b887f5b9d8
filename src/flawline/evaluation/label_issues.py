"""Suspected label errors: high-confidence detections that contradict held-out ground truth."""

from dataclasses import dataclass

import numpy as np

from flawline.data.dataset import ImageRecord
from flawline.evaluation.predictions import SplitPredictions
from flawline.structures.boxes import (
    compute_areas,
    compute_pairwise_intersection,
    compute_pairwise_iou,
)
from flawline.structures.prediction import ANOMALY_LABEL

_MIN_OVERLAP = 0.1  # intersection over the smaller of two boxes
_MATCH_IOU = 0.5


@dataclass(frozen=True)
class LabelIssue:
    """A detection that contradicts the labels of the image `record`.

    Attributes:
        record: The image.
        box: The detection's box (4,).
        score: Its score.
        reason: How it contradicts the labels, for the report.
    """

    record: ImageRecord
    box: np.ndarray
    score: float
    reason: str


def find_label_issues(*splits: SplitPredictions) -> list[LabelIssue]:
    """Return at most one suspected label error per image, by descending score.

    Only detections scoring at least the median true-positive score are considered. The model must
    not have been trained on `splits`.
    """
    split_metrics = [split.metrics_at_iou_50 for split in splits]
    true_positive_scores = np.concatenate(
        [metrics.scores[metrics.is_true_positive] for metrics in split_metrics]
    )
    if not len(true_positive_scores):
        return []
    min_score = float(np.median(true_positive_scores))
    issues = [
        issue
        for split in splits
        for image_index in range(len(split.records))
        if (issue := _find_image_issue(split, image_index, min_score))
    ]
    return sorted(issues, key=lambda issue: -issue.score)


def _find_image_issue(
    split: SplitPredictions, image_index: int, min_score: float
) -> LabelIssue | None:
    """Return the image's best detection that overlaps no label, or matches one of another class."""
    target = split.targets[image_index]
    prediction = split.predictions[image_index]
    detections = prediction[prediction.scores >= min_score]
    min_areas = np.minimum(compute_areas(detections.boxes)[:, None], compute_areas(target.boxes))
    intersections = compute_pairwise_intersection(detections.boxes, target.boxes)
    overlaps = intersections >= _MIN_OVERLAP * min_areas
    matches = compute_pairwise_iou(detections.boxes, target.boxes) >= _MATCH_IOU
    for index, label in enumerate(detections.labels):
        if not overlaps[index].any():
            reason = f"{split.classes[label]} detected where there is no label"
        elif split.classes[label] == ANOMALY_LABEL:  # it names no class, so it contradicts none
            continue
        elif matches[index].any() and label not in target.labels[overlaps[index]]:
            target_class = split.classes[target.labels[matches[index]][0]]
            reason = f"{split.classes[label]} detected where the label is {target_class}"
        else:
            continue
        score = float(detections.scores[index])
        return LabelIssue(split.records[image_index], detections.boxes[index], score, reason)
    return None
