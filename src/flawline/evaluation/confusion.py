"""The box-level confusion matrix."""

from collections.abc import Sequence

import numpy as np

from flawline.structures.boxes import compute_pairwise_iou
from flawline.structures.prediction import Prediction
from flawline.structures.target import Target

BACKGROUND_NAME = "(no box)"  # of the last row and column
_MATCH_IOU = 0.5


def compute_confusion_matrix(
    targets: Sequence[Target], predictions: Sequence[Prediction], thresholds: np.ndarray
) -> np.ndarray:
    """Return the box counts (C + 1, C + 1), by ground-truth class and then by predicted class.

    The last row counts false positives, and the last column missed boxes. Detections that reach
    their class's value in `thresholds` (C,) are matched by descending score.
    """
    background = len(thresholds)
    counts = np.zeros((background + 1, background + 1), int)
    for target, prediction in zip(targets, predictions, strict=True):
        detections = prediction[prediction.scores >= thresholds[prediction.labels]]
        is_unmatched = np.ones(len(target.labels), bool)
        matches = match_detections(detections.boxes, target.boxes)
        for label, target_index in zip(detections.labels, matches, strict=True):
            if target_index is None:
                counts[background, label] += 1
            else:
                is_unmatched[target_index] = False
                counts[target.labels[target_index], label] += 1
        np.add.at(counts[:, background], target.labels[is_unmatched], 1)
    return counts


def match_detections(boxes: np.ndarray, target_boxes: np.ndarray) -> list[int | None]:
    """Return for each of `boxes` (D, 4), in order, the index of its ground-truth box, or None.

    That is the still unmatched one of `target_boxes` with the highest IoU, from 0.5.
    """
    is_unmatched = np.ones(len(target_boxes), bool)
    matches: list[int | None] = []
    for ious in compute_pairwise_iou(boxes, target_boxes):
        unmatched_ious = ious * is_unmatched
        if unmatched_ious.max(initial=0) >= _MATCH_IOU:
            target_index = int(unmatched_ious.argmax())
            is_unmatched[target_index] = False
            matches.append(target_index)
        else:
            matches.append(None)
    return matches
