"""Conversion of shapes to axis-aligned boxes."""

import math
from collections.abc import Iterable, Sequence

from flawline.data.formats.types import Box, parse_float

Point = Sequence[float]

LINE_WIDTH = 2.0  # pixels


def convert_points_to_box(points: Iterable[Point]) -> Box:
    """Return the smallest box around the (x, y) `points`, whose values may be strings."""
    xs, ys = zip(*((parse_float(x, "x"), parse_float(y, "y")) for x, y in points), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def convert_polyline_to_box(points: Iterable[Point]) -> Box:
    """Pad the box to `LINE_WIDTH`, since a horizontal or vertical line has no area."""
    x0, y0, x1, y1 = convert_points_to_box(points)
    pad_x, pad_y = (max(0, LINE_WIDTH - side) / 2 for side in (x1 - x0, y1 - y0))
    return x0 - pad_x, y0 - pad_y, x1 + pad_x, y1 + pad_y


def convert_rotated_box(box: Box, degrees: float, pivot: Point | None = None) -> Box:
    """Enclose `box` after a clockwise rotation about `pivot` (by default its centre)."""
    x0, y0, x1, y1 = box
    if not degrees:
        return convert_points_to_box([(x0, y0), (x1, y1)])
    pivot_x, pivot_y = pivot or ((x0 + x1) / 2, (y0 + y1) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(x - pivot_x, y - pivot_y) for x in (x0, x1) for y in (y0, y1)]
    return convert_points_to_box(
        (pivot_x + x * cos - y * sin, pivot_y + x * sin + y * cos) for x, y in corners
    )


def convert_ellipse_to_box(
    x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0
) -> Box:
    """Return the box around an ellipse centred on (x, y) and rotated by `degrees`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_width = math.hypot(radius_x * cos, radius_y * sin)
    half_height = math.hypot(radius_x * sin, radius_y * cos)
    return x - half_width, y - half_height, x + half_width, y + half_height
