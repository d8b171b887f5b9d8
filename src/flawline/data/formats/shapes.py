"""Conversion of polygons, lines, ellipses and binary masks to a box with an outline."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from flawline.data.formats.geometry import (
    LINE_WIDTH,
    Point,
    convert_ellipse_to_box,
    convert_points_to_box,
    convert_polyline_to_box,
    convert_rotated_box,
)
from flawline.data.formats.types import Box, Shape, parse_float
from flawline.structures.polygons import Outline, trace_outline, transform_outline

MIN_COMPONENT_AREA = 10  # pixels
_ELLIPSE_VERTEX_COUNT = 48


def create_polygon_shape(polygons: Sequence[Iterable[Point]]) -> Shape:
    """Return the shape that `polygons` enclose together. Their coordinates may be strings.

    An axis-aligned rectangle has no outline, since exporters write plain boxes in that form.
    """
    rings = list(map(_parse_points, polygons))
    box = convert_points_to_box(point for ring in rings for point in ring.tolist())
    outline = [ring.astype(np.float32) for ring in rings if len(ring) >= 3]
    corners = {(x, y) for x in box[::2] for y in box[1::2]}
    is_box = len(rings) == 1 and set(map(tuple, rings[0].tolist())) == corners
    return Shape(box, None if is_box else outline)


def create_polyline_shape(points: Iterable[Point]) -> Shape:
    """Return a stroke of LINE_WIDTH along `points`. A single point has no outline."""
    vertices = _parse_points(points)
    box = convert_polyline_to_box(vertices.tolist())
    vertices = vertices[np.append(True, np.diff(vertices, axis=0).any(axis=1))]
    if len(vertices) < 2:
        return Shape(box)
    directions = np.diff(vertices, axis=0)
    normals = directions[:, ::-1] * (-1, 1) / np.hypot(*directions.T)[:, None]
    # Each side joins the ends of the offset segments, which gives bevel joins.
    segment_ends = vertices.repeat(2, axis=0)[1:-1]
    offsets = normals.repeat(2, axis=0) * LINE_WIDTH / 2
    ring = np.concatenate([segment_ends + offsets, (segment_ends - offsets)[::-1]])
    return Shape(box, [ring.astype(np.float32)])


def create_rectangle_shape(box: Box, degrees: float, pivot: Point | None = None) -> Shape:
    """Return `box` rotated as by `convert_rotated_box`. It has an outline only if it is oblique."""
    enclosing_box = convert_rotated_box(box, degrees, pivot)
    if degrees % 90 == 0:
        return Shape(enclosing_box)
    x0, y0, x1, y1 = box
    origin = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) - origin
    return Shape(enclosing_box, _rotate_ring(corners, degrees, origin))


def create_ellipse_shape(
    x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0
) -> Shape:
    """Return the ellipse that is centred on (x, y) and rotated clockwise by `degrees`."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT, endpoint=False)
    ring = np.column_stack([radius_x * np.cos(angles), radius_y * np.sin(angles)])
    box = convert_ellipse_to_box(x, y, radius_x, radius_y, degrees)
    return Shape(box, _rotate_ring(ring, degrees, (x, y)))


def create_mask_shapes(mask: np.ndarray, keep_small: bool = True) -> list[Shape]:
    """Return a shape for each 8-connected component of the boolean `mask`.

    Components under `MIN_COMPONENT_AREA` are dropped, unless there is no larger one and
    `keep_small` is set.
    """
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels, connectivity=8)
    is_selected = stats[1:, cv2.CC_STAT_AREA] >= MIN_COMPONENT_AREA
    if keep_small and not is_selected.any():
        is_selected[:] = True
    shapes = []
    for label in np.flatnonzero(is_selected) + 1:
        x, y, width, height, _ = stats[label].tolist()
        outline = trace_mask_at(labels[y : y + height, x : x + width] == label, x, y)
        shapes.append(Shape((x, y, x + width, y + height), outline))
    return shapes


def trace_mask_at(mask: np.ndarray, left: float, top: float) -> Outline:
    """Return the outline of `mask`, whose top-left corner is at (`left`, `top`) in the image."""
    return transform_outline(trace_outline(mask), np.eye(2), (left, top))


def _parse_points(points: Iterable[Point]) -> np.ndarray:
    return np.reshape([(parse_float(x, "x"), parse_float(y, "y")) for x, y in points], (-1, 2))


def _rotate_ring(ring: np.ndarray, degrees: float, origin: Point) -> Outline:
    """Return the outline of `ring`, which is relative to `origin`, rotated clockwise about it."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return transform_outline([ring], [[cos, -sin], [sin, cos]], origin)
