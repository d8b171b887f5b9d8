"""Properties of the box operations, on random boxes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.structures.boxes import (
    clip_boxes,
    compute_areas,
    compute_enclosing_box,
    compute_pairwise_intersection,
    compute_pairwise_iou,
    rescale_boxes,
)

seeds = st.integers(0, 2**32 - 1)
sizes = st.tuples(st.integers(1, 5000), st.integers(1, 5000))


def make_random_boxes(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-50, 150, (20, 2))
    return np.hstack([corners, corners + rng.uniform(1, 100, (20, 2))]).astype(np.float32)


@given(seeds, sizes, sizes)
def test_rescaling_is_invertible_and_preserves_ious(seed, source_size, target_size):
    boxes = make_random_boxes(seed)
    rescaled = rescale_boxes(boxes, source_size, target_size)
    assert rescale_boxes(rescaled, target_size, source_size) == pytest.approx(boxes, rel=1e-5)
    expected_ious = compute_pairwise_iou(boxes, boxes)
    assert compute_pairwise_iou(rescaled, rescaled) == pytest.approx(expected_ious, abs=1e-4)


@given(sizes, sizes)
def test_rescaling_maps_the_source_image_onto_the_target_image(source_size, target_size):
    rescaled = rescale_boxes(np.float32([0, 0, *source_size]), source_size, target_size)
    assert rescaled == pytest.approx([0, 0, *target_size])


@given(seeds)
def test_clipped_area_is_the_intersection_with_the_bounds(seed):
    boxes = make_random_boxes(seed)
    bounds = np.float32([10, 20, 120, 90])
    (expected,) = compute_pairwise_intersection(bounds[None], boxes)
    assert compute_areas(clip_boxes(boxes, bounds)) == pytest.approx(expected)


@given(seeds)
def test_enclosing_box_contains_every_box_and_is_tight(seed):
    boxes = make_random_boxes(seed)
    enclosing_box = compute_enclosing_box(boxes)
    assert np.array_equal(clip_boxes(boxes, enclosing_box), boxes)
    assert (boxes == enclosing_box).any(axis=0).all()
