"""Splitting a large image into overlapping tiles, and merging the tiles' detections."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from flawline.postprocess.fragments import MIN_SCORE_RATIO
from flawline.postprocess.nms import MAX_DETECTIONS, NMS_IOU
from flawline.structures.boxes import (
    compute_areas,
    compute_enclosing_box,
    compute_pairwise_intersection,
    compute_pairwise_iou,
    get_box_sizes,
)
from flawline.structures.geometry import PAD_VALUE, SIZE_DIVISOR, Size
from flawline.structures.prediction import Prediction

_MIN_TILE_OVERLAP = 48  # pixels; a defect up to this size is completely inside some tile
_TRUNCATION_MARGIN = 0.2  # of a box's side; a box this close to a tile's edge may continue past it
_BOX_TOLERANCE = 3  # pixels by which two tiles' boxes of a hairline may differ
_MIN_DUPLICATE_OVERLAP = 0.7  # the fraction of a duplicate's area that is inside the merged box
_MAX_CANDIDATES = 1000


@functools.lru_cache(64)
def compute_tile_boxes(image_size: Size, tile_size: Size) -> np.ndarray:
    """Return boxes (T, 4) of equal size, at most `tile_size`, that cover the image row by row.

    The result is cached, and must not be modified.
    """
    x_spans, y_spans = map(_compute_tile_spans, image_size, tile_size)
    return np.array([(x0, y0, x1, y1) for y0, y1 in y_spans for x0, x1 in x_spans])


def _compute_tile_spans(image_side: int, tile_side: int) -> list[tuple[int, int]]:
    """Return the start and the end of evenly spaced tiles along one axis."""
    if image_side <= tile_side:
        return [(0, image_side)]
    last_start = image_side - tile_side
    tile_count = 1 + math.ceil(last_start / (tile_side - _MIN_TILE_OVERLAP))
    starts = np.linspace(0, last_start, tile_count, dtype=int)
    return [(start, start + tile_side) for start in starts]


def crop_tile(image: np.ndarray, tile_box: np.ndarray) -> np.ndarray:
    """Return `tile_box` (4,) of `image`, padded right and below to multiples of SIZE_DIVISOR."""
    x0, y0, x1, y1 = tile_box.tolist()
    tile = image[y0:y1, x0:x1]
    width, height = x1 - x0, y1 - y0
    x_padding, y_padding = -width % SIZE_DIVISOR, -height % SIZE_DIVISOR
    if not x_padding and not y_padding:
        return tile
    padded_shape = height + y_padding, width + x_padding, *image.shape[2:]
    padded_tile = np.full(padded_shape, PAD_VALUE, np.uint8)
    padded_tile[:height, :width] = tile
    return padded_tile


def merge_tile_detections(predictions: Sequence[Prediction], tile_boxes: np.ndarray) -> Prediction:
    """Return the detections of all tiles in the image's pixels, with one box for each defect.

    A defect that crosses tiles gets the enclosing box and the highest score of its fragments.

    Args:
        predictions: Each tile's detections, in that tile's pixels.
        tile_boxes: (T, 4), from `compute_tile_boxes`.
    """
    if len(tile_boxes) == 1:
        return predictions[0]
    candidates, tile_indices = _collect_candidates(predictions, tile_boxes)
    boxes, labels, scores = candidates.boxes, candidates.labels, candidates.scores
    is_truncated = _is_truncated(boxes, tile_boxes[tile_indices], tile_boxes[-1, 2:])
    dilated_boxes = boxes + np.array([-1, -1, 1, 1], np.float32) * _BOX_TOLERANCE
    # These four are (N, N), for each pair of candidates.
    is_same_class = labels[:, None] == labels
    is_other_tile = tile_indices[:, None] != tile_indices
    ious = compute_pairwise_iou(dilated_boxes, dilated_boxes) * is_same_class
    is_connected = (ious > 0) & is_other_tile & (is_truncated[:, None] | is_truncated)

    is_remaining = np.ones(len(scores), bool)
    seeds: list[int] = []
    while is_remaining.any() and len(seeds) < MAX_DETECTIONS:
        seed = int(is_remaining.argmax())
        seeds.append(seed)
        is_mergeable = is_remaining & (scores >= MIN_SCORE_RATIO * scores[seed])
        is_fragment = _grow_component(seed, is_connected, is_mergeable)
        # Other tiles' detections of the same defect are dropped, and do not extend its box.
        is_duplicate = _is_covered(dilated_boxes, is_fragment) | (ious[seed] >= NMS_IOU)
        is_duplicate &= is_same_class[seed] & is_other_tile[is_fragment].any(axis=0)
        is_remaining &= ~(is_fragment | is_duplicate)
        boxes[seed] = compute_enclosing_box(boxes[is_fragment])
    return Prediction(boxes[seeds], labels[seeds], scores[seeds])


def _collect_candidates(
    predictions: Sequence[Prediction], tile_boxes: np.ndarray
) -> tuple[Prediction, np.ndarray]:
    """Return the top detections of all tiles in the image's pixels, and their tiles' indices."""
    scores = np.concatenate([prediction.scores for prediction in predictions])
    order = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]
    detection_counts = [len(prediction.scores) for prediction in predictions]
    tile_indices = np.repeat(np.arange(len(predictions)), detection_counts)[order]
    labels = np.concatenate([prediction.labels for prediction in predictions])[order]
    boxes = np.concatenate([prediction.boxes for prediction in predictions])[order]
    boxes += tile_boxes[tile_indices][:, [0, 1, 0, 1]]
    return Prediction(boxes, labels, scores[order]), tile_indices


def _is_truncated(boxes: np.ndarray, tile_boxes: np.ndarray, image_size: np.ndarray) -> np.ndarray:
    """Return which of `boxes` (N, 4) are near an interior edge of their tile in `tile_boxes`."""
    is_interior_edge = tile_boxes != [0, 0, *image_size]
    margins = _TRUNCATION_MARGIN * np.tile(get_box_sizes(boxes), 2) + 1
    return (is_interior_edge & (np.abs(boxes - tile_boxes) < margins)).any(axis=1)


def _grow_component(seed: int, is_connected: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """Return a mask (N,) of `seed` and the allowed nodes that `is_connected` (N, N) links to it."""
    is_member = np.arange(len(is_allowed)) == seed
    while (is_neighbor := is_connected[is_member].any(axis=0) & is_allowed & ~is_member).any():
        is_member |= is_neighbor
    return is_member


def _is_covered(boxes: np.ndarray, is_fragment: np.ndarray) -> np.ndarray:
    """Return which of `boxes` (N, 4) are mostly inside the box that encloses the fragments."""
    enclosing_box = compute_enclosing_box(boxes[is_fragment])
    (intersections,) = compute_pairwise_intersection(enclosing_box[None], boxes)
    return intersections >= _MIN_DUPLICATE_OVERLAP * compute_areas(boxes)
