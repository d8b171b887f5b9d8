"""Comparison of two aligned images, by their defects and by their surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flawline.data.components import Edge
from flawline.data.near_duplicates.surface_features import (
    THUMBNAIL_SIZE,
    SurfaceFeatures,
    apply_transform,
    extract_detail,
    iterate_batches,
)
from flawline.structures.boxes import compute_areas, compute_pairwise_intersection

_MAX_LOCATED_AREA = 0.9  # of the image; a larger box is an image-level label
_MIN_COVERAGE = 0.5  # of the smaller box, for two boxes to mark one defect
_MIN_IDENTICAL_IOU = 0.7
_MIN_VISIBLE_AREA = 4  # thumbnail pixels; a smaller defect may leave no trace in the thumbnail
_MAX_UNEXPLAINED_FRACTION = 0.15  # of a box's detail, for its pixels to count as equal
_MAX_BOX_RESIDUAL_RATIO = 2.5  # relative to the residual outside the boxes
_MIN_RESIDUAL = 1e-6
_DILATION_KERNEL = np.ones((9, 9), np.uint8)  # the high-pass filter spreads a defect this far


@dataclass(frozen=True)
class PairComparison:
    """The result of comparing two aligned thumbnails.

    Attributes:
        score: The correlation of the textures.
        residual: The median squared difference outside the boxes.
        has_different_defects: The boxes disagree, and the pixels do not contradict them.
        has_identical_defects: The boxes agree, and so do the pixels in them.
    """

    score: float
    residual: float
    has_different_defects: bool
    has_identical_defects: bool


@dataclass(frozen=True)
class PairComparator:
    """Compares pairs of images, which are given by their indices in `thumbnails`."""

    features: SurfaceFeatures
    thumbnails: Sequence[np.ndarray]
    boxes: Sequence[np.ndarray]  # (B, 4) per image, as fractions of its width and height

    def has_located_defects(self, index: int) -> bool:
        """Return whether image `index` has a box that is not an image-level label."""
        return bool((compute_areas(self.boxes[index]) <= _MAX_LOCATED_AREA).any())

    def compute_scores(self, pairs: Sequence[Edge]) -> np.ndarray:
        """Return the texture correlation (P,) of each of `pairs`."""
        indices = np.array(pairs)
        return self.features.compute_scores(indices[:, 0], indices[:, 1:])[:, 0]

    def compare_pairs(self, pairs: Sequence[Edge]) -> list[PairComparison]:
        """Align each of `pairs`, and return their comparisons in the same order."""
        comparisons = []
        for batch in iterate_batches(len(pairs)):
            indices = np.array(pairs[batch])
            scores, transforms, shifts = self.features.align_images(indices[:, 0], indices[:, 1:])
            thumbnails = np.array(
                [[self.thumbnails[index] for index in pair] for pair in pairs[batch]]
            )
            comparisons += [
                _compare_pair(
                    details,
                    (self.boxes[first] * THUMBNAIL_SIZE, self.boxes[second] * THUMBNAIL_SIZE),
                    float(score),
                    transform,
                    shift,
                )
                for (first, second), details, (score,), (transform,), (shift,) in zip(
                    indices, extract_detail(thumbnails), scores, transforms, shifts, strict=True
                )
            ]
        return comparisons


def _compare_pair(
    details: np.ndarray,
    boxes: tuple[np.ndarray, np.ndarray],
    score: float,
    transform: int,
    shift: np.ndarray,
) -> PairComparison:
    """Compare two high-pass thumbnails `details` (2, S, S), each with its `boxes` in pixels.

    `transform` and the (y, x) `shift` align the first thumbnail with the second.
    """
    aligned_boxes = _transform_boxes(boxes[0], transform) + np.tile(shift[::-1], 2)
    first, second = (cv2.GaussianBlur(detail, (0, 0), 0.8) for detail in details)  # anti-aliasing
    first = np.roll(apply_transform(first, transform), shift, (0, 1))
    overlap = np.zeros(second.shape, bool)
    overlap[tuple(slice(max(0, step) + 1, THUMBNAIL_SIZE + min(0, step) - 1) for step in shift)] = 1
    all_boxes = np.concatenate([aligned_boxes, boxes[1]])
    regions = [
        np.s_[max(0, int(y0)) : max(0, int(y1) + 1), max(0, int(x0)) : max(0, int(x1) + 1)]
        for x0, y0, x1, y1 in all_boxes
    ]
    box_mask = np.zeros(second.shape, np.uint8)
    for region in regions:
        box_mask[region] = 1
    background = overlap & (cv2.dilate(box_mask, _DILATION_KERNEL) == 0)
    if background.sum() < overlap.sum() / 4:
        background = overlap

    # A 3x3 filter absorbs the contrast and the rest of the shift, which is under one pixel.
    neighborhoods = sliding_window_view(np.pad(second, 1, "edge"), (3, 3)).reshape(*second.shape, 9)
    weights = np.linalg.lstsq(neighborhoods[background], first[background])[0]
    predicted = neighborhoods @ weights
    squared_error = cv2.blur((first - predicted) ** 2, (2, 2))
    energy = (first**2 + predicted**2) / 2
    residual = max(float(np.median(squared_error[background])), _MIN_RESIDUAL)
    if not regions:
        return PairComparison(
            score, residual, has_different_defects=False, has_identical_defects=False
        )
    box_statistics = np.array(
        [
            (squared_error[region][inside].mean(), energy[region][inside].mean() + _MIN_RESIDUAL)
            for region in regions
            if (inside := overlap[region]).any()
        ]
        or [(0, 1)]
    )
    box_errors, box_energies = box_statistics.T
    is_explained = np.median(box_errors / box_energies) < _MAX_UNEXPLAINED_FRACTION
    median_area = np.median(compute_areas(all_boxes))
    is_relabelled_copy = (
        is_explained
        and median_area >= _MIN_VISIBLE_AREA
        and np.median(box_errors) < _MAX_BOX_RESIDUAL_RATIO * residual
    )
    # An augmented copy may have kept its original's label file.
    coverage, iou = np.maximum(_match_boxes(aligned_boxes, boxes[1]), _match_boxes(*boxes))
    is_located = median_area <= _MAX_LOCATED_AREA * THUMBNAIL_SIZE**2
    return PairComparison(
        score,
        residual,
        has_different_defects=bool(coverage < _MIN_COVERAGE and not is_relabelled_copy),
        has_identical_defects=bool(iou >= _MIN_IDENTICAL_IOU and is_explained and is_located),
    )


def _transform_boxes(boxes: np.ndarray, transform: int) -> np.ndarray:
    """Apply the equivalent of `apply_transform` to boxes in thumbnail pixels."""
    x, y = boxes[:, ::2], boxes[:, 1::2]
    x = THUMBNAIL_SIZE - x[:, ::-1] if transform & 2 else x
    y = THUMBNAIL_SIZE - y[:, ::-1] if transform & 1 else y
    return np.stack([y, x] if transform & 4 else [x, y], axis=2).reshape(-1, 4)


def _match_boxes(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the median coverage and IoU of each box's best match, for the shorter list."""
    if not (len(first) and len(second)):
        return 0, 0
    padding = np.array([-1, -1, 1, 1])  # the shift is only known to a pixel
    first, second = sorted([first + padding, second + padding], key=len)
    intersection = compute_pairwise_intersection(first, second)
    first_areas, second_areas = compute_areas(first)[:, None], compute_areas(second)
    coverage = intersection / np.minimum(first_areas, second_areas)
    iou = intersection / (first_areas + second_areas - intersection)
    return float(np.median(coverage.max(axis=1))), float(np.median(iou.max(axis=1)))
