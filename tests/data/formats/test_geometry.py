"""Conversion of rotated shapes to axis-aligned boxes."""

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.data.formats.geometry import convert_ellipse_to_box, convert_rotated_box


@given(st.floats(1, 99), st.floats(1, 99), st.integers(-360, 360))
def test_boxes_of_rotated_shapes_match_opencv(width, height, degrees):
    corners = cv2.boxPoints(((0, 0), (2 * width, 2 * height), degrees))
    rotated_box = convert_rotated_box((-width, -height, width, height), degrees)
    assert rotated_box == pytest.approx([*corners.min(0), *corners.max(0)], abs=1e-3)
    outline = (
        cv2.ellipse2Poly((0, 0), (round(100 * width), round(100 * height)), degrees, 0, 360, 1)
        / 100
    )
    assert convert_ellipse_to_box(0, 0, width, height, degrees) == pytest.approx(
        [*outline.min(0), *outline.max(0)], abs=0.05
    )
