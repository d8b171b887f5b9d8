"""From an anomaly map to detections: a region around each of the map's peaks."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from flawline.postprocess.maps import ANOMALY_STRIDE, TiledMap
from flawline.postprocess.nms import MAX_DETECTIONS, MIN_SCORE
from flawline.structures.boxes import (
    compute_areas,
    compute_enclosing_box,
    compute_pairwise_intersection,
)
from flawline.structures.prediction import Prediction

_LOGIT_EPSILON = 1e-7  # a float32 sigmoid saturates at 0 and at 1
_BACKGROUND_LOGIT = -6.9  # of a score of 0.001
# A region's level, from the background (0) to its peak (1). The first that keeps the region apart
# from those of higher peaks applies.
LEVEL_FRACTION = 0.5
_LEVEL_FRACTIONS = (LEVEL_FRACTION, 0.8, 1.0)
# The receptive field blurs the map, so a defect's region is larger than its box.
_COVER_MARGIN = 2 * ANOMALY_STRIDE
_MIN_COVERED_FRACTION = 0.5
_DILATION = np.array([-1, -1, 1, 1], np.float32)
_FLOOD_FLAGS = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8


def compute_logits(scores: np.ndarray) -> np.ndarray:
    """Return the inverse sigmoid of `scores`, as finite float32."""
    clipped = np.clip(scores.astype(np.float64), _LOGIT_EPSILON, 1 - _LOGIT_EPSILON)
    return np.log(clipped / (1 - clipped)).astype(np.float32)


def estimate_background(anomaly_map: TiledMap) -> float:
    """Return the logit of the map's lower quartile, or of a good part's background if higher."""
    scores = np.concatenate([values.ravel() for values in anomaly_map.tile_values])
    quartile = np.partition(scores, len(scores) // 4)[len(scores) // 4]
    return max(float(compute_logits(quartile)), _BACKGROUND_LOGIT)


def detect_anomalies(
    anomaly_map: TiledMap, label: int, detections: Prediction, min_score: float = MIN_SCORE
) -> Prediction:
    """Return at most MAX_DETECTIONS regions of `anomaly_map`, each with the score of its peak.

    Args:
        label: The class index of every region.
        detections: The image's class detections. A region is dropped if one of them covers it
            and has at least its score.
        min_score: It only shortens the result, and changes none of the remaining regions.
    """
    regions = (
        (box, score)
        for box, peak_box, score in _iterate_regions(anomaly_map, max(min_score, MIN_SCORE))
        if not _is_covered(box, peak_box, detections.boxes[detections.scores >= score])
    )
    selected = list(islice(regions, MAX_DETECTIONS))
    boxes = np.array([box for box, _ in selected], np.float32).reshape(-1, 4)
    scores = np.array([score for _, score in selected], np.float32)
    return Prediction(boxes, np.full(len(scores), label), scores)


def _iterate_regions(
    anomaly_map: TiledMap, min_score: float
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield each region's box, the box of its peak cells, and its score, by descending score."""
    if anomaly_map.compute_maximum() < min_score:
        return
    scores, cell_boxes = anomaly_map.stitch_cells()
    logits, background = compute_logits(scores), estimate_background(anomaly_map)
    is_peak = (scores >= cv2.dilate(scores, np.ones((3, 3)))) & (scores >= np.float64(min_score))
    is_peak &= (logits > background) | (scores == scores.max())
    is_assigned = np.zeros(scores.shape, bool)
    for y, x in np.argwhere(is_peak)[np.argsort(-scores[is_peak], kind="stable")].tolist():
        if is_assigned[y, x]:
            continue
        height = max(float(logits[y, x]) - background, 0)
        for fraction in _LEVEL_FRACTIONS:
            window, is_member = _flood_region(logits, x, y, (1 - fraction) * height)
            if not is_assigned[window][is_member].any():
                is_assigned[window] |= is_member
                boxes = cell_boxes[window][is_member]
                peak_boxes = boxes[scores[window][is_member] == scores[y, x]]  # may be a plateau
                box, peak_box = map(compute_enclosing_box, (boxes, peak_boxes))
                yield box, peak_box, float(scores[y, x])
                break


def _flood_region(
    logits: np.ndarray, x: int, y: int, max_drop: float
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Return the window, and the mask in it, of the 8-connected region around the cell (x, y).

    The region has the cells that are at most `max_drop` below that cell.
    """
    mask = np.zeros(np.add(logits.shape, 2), np.uint8)
    *_, (x0, y0, width, height) = cv2.floodFill(
        logits, mask, (x, y), (0,), (max_drop,), (np.inf,), _FLOOD_FLAGS
    )
    window = slice(y0, y0 + height), slice(x0, x0 + width)
    return window, mask[1:-1, 1:-1][window] > 0


def _is_covered(box: np.ndarray, peak_box: np.ndarray, class_boxes: np.ndarray) -> bool:
    """Return whether one of `class_boxes` (N, 4) is at `peak_box`, and covers most of `box`."""
    if not len(class_boxes):
        return False
    near_peak = peak_box + _DILATION * ANOMALY_STRIDE / 2
    (peak_overlaps,) = compute_pairwise_intersection(near_peak[None], class_boxes)
    (overlaps,) = compute_pairwise_intersection(box[None], class_boxes + _DILATION * _COVER_MARGIN)
    is_covering = overlaps >= _MIN_COVERED_FRACTION * compute_areas(box)
    return bool((is_covering & (peak_overlaps > 0)).any())
