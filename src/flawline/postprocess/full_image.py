"""The full-image pass: a tiled image, shrunk and run whole, for defects larger than a tile.

The fragment of a diagonal scratch in one tile does not show where the scratch ends.
"""

import cv2
import numpy as np

from flawline.postprocess.fragments import MIN_SCORE_RATIO
from flawline.postprocess.nms import MAX_DETECTIONS
from flawline.structures.boxes import (
    compute_areas,
    compute_pairwise_intersection,
    get_box_sizes,
    rescale_boxes,
)
from flawline.structures.geometry import Size, get_image_size, scale_size
from flawline.structures.prediction import Prediction

_MIN_SHORTER_SIDE = 48  # pixels; tiles locate a thinner box more precisely, however long it is
_MIN_FRAGMENT_OVERLAP = 0.2  # the fraction of a fragment's area that is inside the large box
_MIN_FRAGMENT_LENGTH = 48  # pixels; a smaller box inside a large one is a separate defect


def resize_for_full_image_pass(image: np.ndarray, scale: float) -> np.ndarray:
    """Return the preprocessed `image`, shrunk by the factor `scale`."""
    return cv2.resize(image, scale_size(get_image_size(image), scale), interpolation=cv2.INTER_AREA)


def needs_full_image_pass(boxes: np.ndarray, tile_size: Size) -> np.ndarray:
    """Return which of `boxes` (N, 4) exceed `tile_size` and are not thin."""
    sizes = get_box_sizes(boxes)
    return (sizes > tile_size).any(axis=1) & (sizes.min(axis=1) >= _MIN_SHORTER_SIDE)


def merge_full_image_detections(
    tiled: Prediction, full_image: Prediction, shrunk_size: Size, image_size: Size, tile_size: Size
) -> Prediction:
    """Return `tiled` with the large boxes of `full_image`, which replace their fragments.

    A large box gets the highest of its score and its fragments' scores.

    Args:
        tiled: The merged detections of the tiles, in the pixels of an image of `image_size`.
        full_image: The detections in that image when it is shrunk to `shrunk_size`.
    """
    boxes = rescale_boxes(full_image.boxes, shrunk_size, image_size)
    is_large = needs_full_image_pass(boxes, tile_size)
    large = Prediction(boxes[is_large], full_image.labels[is_large], full_image.scores[is_large])
    is_remaining = np.ones(len(tiled.scores), bool)
    for index, is_fragment in enumerate(_match_fragments(large, tiled)):
        fragment_scores = tiled.scores[is_fragment & is_remaining]
        large.scores[index] = fragment_scores.max(initial=large.scores[index])
        is_remaining &= ~is_fragment
    remaining = tiled[is_remaining]
    merged = Prediction(
        np.concatenate([large.boxes, remaining.boxes]),
        np.concatenate([large.labels, remaining.labels]),
        np.concatenate([large.scores, remaining.scores]),
    )
    return merged[np.argsort(-merged.scores, kind="stable")[:MAX_DETECTIONS]]


def _match_fragments(large: Prediction, tiled: Prediction) -> np.ndarray:
    """Return a mask (L, N) of the detections in `tiled` that are fragments of each of `large`."""
    intersections = compute_pairwise_intersection(large.boxes, tiled.boxes)
    return (
        (intersections >= _MIN_FRAGMENT_OVERLAP * compute_areas(tiled.boxes))
        & (get_box_sizes(tiled.boxes).max(axis=1) >= _MIN_FRAGMENT_LENGTH)
        & (large.labels[:, None] == tiled.labels)
        & (large.scores[:, None] >= MIN_SCORE_RATIO * tiled.scores)
    )
