"""The length, width and area of a defect's outline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

_MIN_STRIP_ASPECT_RATIO = 3  # below this, the perimeter says little about the length
# Boundary detail within the larger of these tolerances does not add to the length.
_STAIRCASE_TOLERANCE = 1.5  # pixels; a rasterized line deviates by up to sqrt(2) from its chord
_ROUGHNESS_TOLERANCE = 0.5  # of the mean width


class Measurement(NamedTuple):
    """The size of an outline. `length` and `width` are in one unit, and `area` in its square."""

    length: float
    width: float
    area: float


def measure_outline(rings: Sequence[np.ndarray]) -> Measurement:
    """Return the size in pixels of the region that `rings`, each (K, 2), enclose even-odd.

    An elongated region is measured as a strip of the same area and perimeter, so that the length
    follows a curve and adds up branches, and the width is the mean width. A compact region has
    the sides of its minimum-area rectangle. Rings may be nested, but must not cross.
    """
    rings = [np.asarray(ring, np.float32) for ring in rings if len(ring)]
    if not rings:
        return Measurement(0.0, 0.0, 0.0)
    length, width = _measure_rectangle(np.concatenate(rings))
    area = _compute_area(rings)
    if not area:
        return Measurement(length, 0.0, 0.0)
    mean_width = 2 * area / _compute_perimeter(rings, _STAIRCASE_TOLERANCE)
    tolerance = max(_STAIRCASE_TOLERANCE, _ROUGHNESS_TOLERANCE * mean_width)
    half_perimeter = _compute_perimeter(rings, tolerance) / 2
    # The larger root of: length + width = half_perimeter, length * width = area.
    strip_length = (half_perimeter + math.sqrt(max(0, half_perimeter**2 - 4 * area))) / 2
    strip_length = max(strip_length, length)
    if strip_length**2 < _MIN_STRIP_ASPECT_RATIO * area:
        return Measurement(length, width, area)
    return Measurement(strip_length, min(width, area / strip_length), area)


def _measure_rectangle(points: np.ndarray) -> tuple[float, float]:
    """Return the longer and the shorter side of the minimum-area rectangle of `points` (K, 2).

    It is computed in float64, since `cv2.minAreaRect` does not return a box's exact sides.
    """
    hull = cv2.convexHull(points)[:, 0].astype(np.float64) @ np.array([1, 1j])
    edges = np.roll(hull, -1) - hull
    edges = edges[edges != 0]
    if not len(edges):
        return 0.0, 0.0
    rotated = hull[:, None] * (edges.conj() / np.abs(edges))  # (K, E): each edge along the x axis
    sides = np.stack([np.ptp(rotated.real, axis=0), np.ptp(rotated.imag, axis=0)], axis=1)
    width, length = sorted(sides[sides.prod(axis=1).argmin()].tolist())
    return length, width


def _compute_area(rings: list[np.ndarray]) -> float:
    """Return the area of `rings`, of which those inside an odd number of others are holes."""
    rings = sorted(rings, key=cv2.contourArea, reverse=True)
    area = 0.0
    for index, ring in enumerate(rings):
        depth = sum(_contains_ring(outer_ring, ring) for outer_ring in rings[:index])
        area += (-1) ** depth * cv2.contourArea(ring)
    return max(area, 0.0)


def _contains_ring(outer_ring: np.ndarray, ring: np.ndarray) -> bool:
    """Return whether `ring` is inside `outer_ring`, which it may touch."""
    for point in ring.tolist():
        if side := cv2.pointPolygonTest(outer_ring, point, False):
            return side > 0
    return True


def _compute_perimeter(rings: list[np.ndarray], tolerance: float) -> float:
    """Return the total length of `rings`, simplified within `tolerance` pixels. It is positive."""
    simplified_rings = [cv2.approxPolyDP(ring, tolerance, True) for ring in rings]
    return max(sum(cv2.arcLength(ring, True) for ring in simplified_rings), 1e-9)
