"""Each photometric transform changes an image by the amount in its parameters."""

import numpy as np
import pytest

from flawline.transforms import photometric

FLAT_IMAGE = np.full((200, 200), 100, np.uint8)


def test_gain_and_contrast_match_hand_computed_values():
    params = photometric.ExposureParams(gain=2, contrast=0.5)
    result = photometric.adjust_brightness_contrast(np.uint8([[90, 110]]), params)
    assert result.tolist() == [[190, 210]]


def test_gaussian_noise_has_the_requested_sigma():
    noise = photometric.draw_gaussian_noise(FLAT_IMAGE.shape, 5, np.random.default_rng(0))
    assert photometric.add_noise(FLAT_IMAGE, noise).std() == pytest.approx(5, rel=0.03)


def test_salt_and_pepper_changes_the_requested_fraction():
    noise = photometric.draw_salt_and_pepper(FLAT_IMAGE.shape, 0.1, np.random.default_rng(0))
    result = photometric.add_salt_and_pepper(FLAT_IMAGE, noise)
    assert [(result == level).mean() for level in (0, 255)] == pytest.approx([0.05] * 2, rel=0.1)


@pytest.mark.parametrize(
    ("saturation", "hue_degrees", "expected"), [(1, 120, [0, 200, 0]), (0, 0, [200, 200, 200])]
)
def test_hue_and_saturation_match_hand_computed_values(saturation, hue_degrees, expected):
    red_pixel = np.uint8([[[0, 0, 200]]])
    params = photometric.ColorParams(saturation, hue_degrees)
    assert photometric.adjust_hue_saturation(red_pixel, params).tolist() == [[expected]]
