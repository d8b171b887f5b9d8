"""Outlines of defects: tracing, transforming, rasterizing and storing them.

An outline is a sequence of float32 (K, 2) rings of (x, y), filled by the even-odd rule. As for
boxes, the origin is the image's top-left edge, so the pixel (0, 0) is the square up to (1, 1).
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flawline.structures.geometry import Size

Outline = Sequence[np.ndarray]
EncodedOutline = list[list[int]]

MASK_STRIDE = 2  # pixels a side of one cell of the training masks and of the model's mask

_SCANLINES_PER_ROW = 16
_ENCODED_UNITS_PER_PIXEL = 16
_AREA_GRID_SIDE = 32


def trace_outline(binary_mask: np.ndarray) -> Outline:
    """Return the rings along the pixel edges of `binary_mask` (H, W), including those of holes.

    They enclose exactly the nonzero pixels, so a line of one pixel keeps its area.
    """
    pixels = (binary_mask != 0).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(pixels)
    if not width:
        return []
    # Contours join pixel centers. At twice the resolution, each rounds to a corner of a pixel.
    enlarged = pixels[y : y + height, x : x + width].repeat(2, axis=0).repeat(2, axis=1)
    rings = []
    for contour in cv2.findContours(enlarged, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        corners = (contour[:, 0] + 1) // 2 + (x, y)
        is_distinct = (corners != np.roll(corners, 1, axis=0)).any(axis=1)
        rings.append(corners[is_distinct].astype(np.float32))
    return rings


def rasterize_outline(outline: Outline, size: Size) -> np.ndarray:
    """Return the fraction, as float32 (H, W), of each pixel of `size` that `outline` covers.

    The fraction is exact along x, and sampled by `_SCANLINES_PER_ROW` scanlines along y.
    """
    width, height = size
    if not len(outline):
        return np.zeros((height, width), np.float32)
    starts = np.concatenate(outline).astype(np.float64)
    ends = np.concatenate([part for ring in outline for part in (ring[1:], ring[:1])])
    # Scanline i lies at y = (i + 0.5) / _SCANLINES_PER_ROW, and an edge includes its top end only.
    y_ranges = np.sort(np.stack([starts[:, 1], ends[:, 1]]), axis=0).clip(0, height)
    first_scanlines, end_scanlines = np.ceil(y_ranges * _SCANLINES_PER_ROW - 0.5).astype(np.int64)
    crossing_counts = end_scanlines - first_scanlines
    edges = np.repeat(np.arange(len(starts)), crossing_counts)
    scanlines = np.arange(len(edges)) + (end_scanlines - crossing_counts.cumsum())[edges]
    (x0, y0), (dx, dy) = starts[edges].T, (ends - starts)[edges].T
    xs = (x0 + ((scanlines + 0.5) / _SCANLINES_PER_ROW - y0) * dx / dy).clip(0, width)

    # Every scanline has an even number of crossings, which alternately enter and leave.
    order = np.argsort(scanlines * (width + 1) + xs)
    xs, rows = xs[order], scanlines[order] // _SCANLINES_PER_ROW
    weights = np.tile([1, -1], len(xs) // 2) / _SCANLINES_PER_ROW
    columns = xs.astype(np.int64)
    indices, next_weights = rows * (width + 2) + columns, weights * (xs - columns)
    differences = np.bincount(
        np.concatenate([indices, indices + 1]),
        np.concatenate([weights - next_weights, next_weights]),
        minlength=height * (width + 2),
    )
    coverage = differences.reshape(height, width + 2)[:, :width].cumsum(axis=1)
    return coverage.round(6).clip(0, 1).astype(np.float32)


def compute_filled_area(outline: Outline) -> float:
    """Return the area of `outline` in pixels, from a raster of fixed size over its extent."""
    if not len(outline):
        return 0.0
    vertices = np.concatenate(outline)
    start, cell_size = vertices.min(axis=0), np.ptp(vertices, axis=0) / _AREA_GRID_SIDE
    if not cell_size.all():
        return 0.0
    rings = [(ring - start) / cell_size for ring in outline]
    coverage = rasterize_outline(rings, (_AREA_GRID_SIDE, _AREA_GRID_SIDE))
    return float(coverage.sum() * cell_size.prod())


def transform_outline(
    outline: Outline, linear: ArrayLike, translation: ArrayLike = (0, 0)
) -> Outline:
    """Return `outline` with each point p mapped to `linear @ p + translation`."""
    matrix, offset = np.asarray(linear, np.float64).T, np.asarray(translation)
    return [(ring @ matrix + offset).astype(np.float32) for ring in outline]


def clip_outline(outline: Outline, box: ArrayLike) -> Outline:
    """Return the part of `outline` inside `box`, by the Sutherland-Hodgman algorithm."""
    x0, y0, x1, y1 = np.asarray(box).tolist()
    rings = []
    for ring in outline:
        for axis, limit, sign in ((0, x0, 1), (1, y0, 1), (0, x1, -1), (1, y1, -1)):
            ring = _clip_ring(ring, sign * (ring[:, axis] - limit))
        if len(ring) >= 3:
            rings.append(ring)
    return rings


def _clip_ring(ring: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the part of `ring` in a half-plane. `distances` (K,) are positive inside that."""
    is_inside = distances >= 0
    if is_inside.all():
        return ring
    next_indices = np.arange(1, len(ring) + 1) % len(ring)
    is_crossing = is_inside != is_inside[next_indices]
    fractions = distances / np.where(is_crossing, distances - distances[next_indices], 1)
    crossings = ring + fractions[:, None] * (ring[next_indices] - ring)
    return np.stack([ring, crossings], axis=1)[np.stack([is_inside, is_crossing], axis=1)]


def subtract_box(outline: Outline, box: ArrayLike) -> Outline:
    """Return the part of `outline` outside `box`: an area that is enclosed twice is not filled."""
    return [*outline, *clip_outline(outline, box)]


def encode_outline(outline: Outline) -> EncodedOutline:
    """Return each ring as [x, y, dx, dy, ...]: its first vertex and the offset to each next one.

    The unit is 1 / `_ENCODED_UNITS_PER_PIXEL` pixels, which keeps the numbers short in JSON.
    """
    rings = (np.rint(ring * _ENCODED_UNITS_PER_PIXEL).astype(np.int64) for ring in outline)
    return [np.diff(ring, axis=0, prepend=0).ravel().tolist() for ring in rings]


def decode_outline(encoded: EncodedOutline) -> Outline:
    """Return the outline that `encode_outline` encoded."""
    rings = (np.reshape(values, (-1, 2)).cumsum(axis=0) for values in encoded)
    return [(ring / _ENCODED_UNITS_PER_PIXEL).astype(np.float32) for ring in rings]
