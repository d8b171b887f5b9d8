"""The resize methods."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.imaging.resize import RESIZE_METHODS
from flawline.structures.geometry import get_image_size

resize_through_pyramid = RESIZE_METHODS["pyramid"]
sizes = st.tuples(st.integers(1, 700), st.integers(1, 700))


@given(sizes, sizes, st.sampled_from(list(RESIZE_METHODS)))
def test_result_has_the_requested_size_and_the_same_level(source_size, target_size, method):
    image = np.full(source_size[::-1], 77, np.uint8)
    resized = RESIZE_METHODS[method](image, target_size)
    assert get_image_size(resized) == target_size
    assert (resized == 77).all()


def test_hairline_survives_shrinking_at_every_offset():
    for column in range(100, 116):
        image = np.zeros((256, 256), np.uint8)
        image[:, column] = 255
        assert resize_through_pyramid(image, (64, 64)).max() >= 63


@pytest.mark.parametrize("width", [103, 113, 127, 200, 256, 257, 259, 333, 487, 1031])
def test_pyramid_preserves_each_hairline_and_its_position(width):
    for column in range(width - width // 128):  # halving may drop the last half pixel of the result
        image = np.zeros((min(width, 300), width), np.uint8)
        image[:, column] = 255
        row = resize_through_pyramid(image, (64, 64))[32]
        assert row.sum() >= 0.3 * 255 * 64 / width
        assert row.argmax() + 0.5 == pytest.approx((column + 0.5) * 64 / width, abs=1.3)


@pytest.mark.parametrize("shape", [(110, 113), (127, 127), (64, 190), (472, 500)])
def test_pyramid_matches_area_averaging(shape):
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    image = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    expected = cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA)
    difference = cv2.absdiff(resize_through_pyramid(image, (64, 64)), expected)
    assert difference.mean() < 4  # a shift by one pixel gives 35
