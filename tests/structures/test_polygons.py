"""Tracing, rasterizing, clipping and encoding of outlines."""

import numpy as np
import pytest

from flawline.structures import polygons
from flawline.structures.target import Target, concatenate_targets

TRIANGLE = [np.float32([[0, 0], [2, 0], [0, 2]])]


@pytest.mark.parametrize("seed", range(20))
def test_random_mask_survives_tracing_encoding_and_clipping(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((9, 13)) < rng.random()
    outline = polygons.decode_outline(polygons.encode_outline(polygons.trace_outline(mask)))
    is_inside = np.zeros_like(mask)
    is_inside[2:5, 3:8] = True
    for actual, expected in (
        (outline, mask),
        (polygons.clip_outline(outline, (3, 2, 8, 5)), mask & is_inside),
        (polygons.subtract_box(outline, (3, 2, 8, 5)), mask & ~is_inside),
    ):
        assert polygons.rasterize_outline(actual, (13, 9)) == pytest.approx(expected * 1, abs=1e-5)


def test_triangle_coverage_matches_hand_computed_value():
    assert polygons.rasterize_outline(TRIANGLE, (3, 2)).tolist() == [[1, 0.5, 0], [0.5, 0, 0]]
    assert polygons.compute_filled_area(TRIANGLE) == pytest.approx(2)


@pytest.mark.parametrize("degrees", [0, 1, 30, 45, 90])
def test_hairline_keeps_its_area_when_rotated_and_halved(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = 0.5 * np.array([[cos, -sin], [sin, cos]])
    outline = polygons.transform_outline(polygons.trace_outline(np.eye(40)), linear, (20.3, 2.6))
    assert polygons.rasterize_outline(outline, (50, 50)).sum() == pytest.approx(10, rel=0.02)


def test_empty_outline_covers_nothing():
    assert polygons.trace_outline(np.zeros((3, 3))) == []
    assert not polygons.rasterize_outline([], (3, 3)).any()
    assert not polygons.rasterize_outline([TRIANGLE[0] - 9], (3, 3)).any()


def test_selection_and_concatenation_keep_outlines_with_their_boxes():
    boxes, labels = np.float32([[0, 0, 2, 2]]), np.zeros(1, np.int64)
    target = concatenate_targets([Target(boxes, labels), Target(boxes, labels, [TRIANGLE])])
    assert target.outlines == [None, TRIANGLE]
    assert target[np.array([False, True])].outlines == [TRIANGLE]
    assert target[np.array([1, 0])].outlines == [TRIANGLE, None]
