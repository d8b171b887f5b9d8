"""The image quality check of a manifest with `frame_limits`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from flawline.inference.frame_check import FrameLimits

LIMITS = FrameLimits(
    width=[77, 120],
    height=[77, 120],
    brightness=[40, 210],
    max_clipped_fraction=0.25,
    min_sharpness=[1.0, 1.0],
)
TEXTURE = np.random.default_rng(0).integers(-20, 21, (96, 96))
IMAGE = np.uint8(128 + TEXTURE)
HORIZONTAL_STRIPES = np.tile(IMAGE[:, :1], (1, 96))


@pytest.mark.parametrize("part_fails", [False, True])
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((96, 96), 40, np.uint8), "brightness 40.0 is at or below the minimum of 40.0"),
        (np.full((96, 96), 211, np.uint8), "brightness 211.0 is above the maximum of 210.0"),
        (
            np.hstack([IMAGE[:, :48], np.full((96, 48), 250, np.uint8)]),
            "50.0% of the pixels are saturated, which is above the maximum of 25.0%",
        ),
        (HORIZONTAL_STRIPES, "Horizontal sharpness 0.00 is at or below the minimum of 1.00"),
        (HORIZONTAL_STRIPES.T, "Vertical sharpness 0.00 is at or below the minimum of 1.00"),
        (cv2.GaussianBlur(IMAGE, (0, 0), 5), "sharpness"),
        (IMAGE[:1, :1], "sharpness"),
    ],
)
def test_violation_names_the_value_and_the_limit(image, message, part_fails):
    for variant in (np.ascontiguousarray(image), np.dstack([image] * 3)):
        assert message in LIMITS.check_quality(variant, part_fails)


@pytest.mark.parametrize("brightness", [42, 128, 208])
def test_sharp_image_within_the_brightness_limits_is_accepted(brightness):
    assert LIMITS.check_quality(np.uint8(brightness + TEXTURE), part_fails=False) is None


def test_maxima_are_inclusive():
    limits = replace(LIMITS, brightness=[40, 250], max_clipped_fraction=1, min_sharpness=[-1, -1])
    assert limits.check_quality(np.full((96, 96), 250, np.uint8), part_fails=False) is None


def test_size_limits_are_inclusive():
    assert LIMITS.check_size((77, 120)) is None
    assert "96x50 pixels" in LIMITS.check_size((96, 50))
    assert "77 to 120" in LIMITS.check_size((121, 96))
