"""Merging the fragments in which a model detects a defect longer than its training examples."""

import numpy as np

from flawline.structures.boxes import compute_enclosing_box
from flawline.structures.prediction import Prediction

MIN_SCORE_RATIO = 0.25  # a box is not merged into one that it scores less than this fraction of
_MIN_SEED_SCORE = 0.05  # boxes of lower scores are so dense that they would chain across the image
_MIN_ALIGNMENT_IOU = 0.3  # of two boxes' extents along one axis


def get_min_fragment_score(min_score: float) -> float:
    """Return the lowest score of a box that can be merged into a detection of `min_score`."""
    return MIN_SCORE_RATIO * max(min_score, _MIN_SEED_SCORE)


def merge_box_fragments(prediction: Prediction) -> Prediction:
    """Replace overlapping, aligned boxes of one class by their enclosing box.

    Each merged box grows from a seed, its fragment of the highest score, and keeps that score.
    """
    boxes, labels, scores = prediction.boxes.copy(), prediction.labels, prediction.scores
    is_remaining = np.ones(len(scores), bool)
    for seed in np.flatnonzero(scores[:-1] >= _MIN_SEED_SCORE):
        if not is_remaining[seed]:
            continue
        is_candidate = (labels == labels[seed]) & (scores >= MIN_SCORE_RATIO * scores[seed])
        is_candidate[: seed + 1] = False
        while len(candidates := np.flatnonzero(is_candidate & is_remaining)):
            fragments = candidates[_is_aligned_overlap(boxes[candidates], boxes[seed])]
            if not len(fragments):
                break
            boxes[seed] = compute_enclosing_box(boxes[[seed, *fragments]])
            is_remaining[fragments] = False
    return Prediction(boxes, labels, scores)[is_remaining]


def _is_aligned_overlap(boxes: np.ndarray, seed_box: np.ndarray) -> np.ndarray:
    """Return which of `boxes` (N, 4) overlap `seed_box` (4,), and align with it along an axis."""
    minima, maxima = np.minimum(boxes, seed_box), np.maximum(boxes, seed_box)
    intersection_sizes = minima[:, 2:] - maxima[:, :2]
    union_sizes = maxima[:, 2:] - minima[:, :2]
    is_aligned = (intersection_sizes >= _MIN_ALIGNMENT_IOU * union_sizes).any(axis=1)
    return (intersection_sizes > 0).all(axis=1) & is_aligned
