"""Mapping 16-bit pixels to 8 bits."""

import cv2
import numpy as np
import pytest

from flawline.imaging.decode import decode_image
from flawline.imaging.depth import FULL_RANGE, convert_to_8_bits, fit_depth_curve, measure_used_bins


def test_fitted_curve_preserves_low_contrast_defects_and_dark_images():
    images = np.random.default_rng(0).integers(1950, 2050, (3, 64, 64), np.uint16)
    images[:, :, :8] = 100
    curve = fit_depth_curve(map(measure_used_bins, images))
    assert len(curve) < 10
    levels = convert_to_8_bits(np.uint16([[2000, 2030, 1000, 1015, 200]]), curve)[0].astype(int)
    assert levels[1] - levels[0] >= 15
    assert max(levels[2:]) < convert_to_8_bits(images[0], curve)[:, 8:].min()


def test_curve_without_images_spans_the_full_range():
    assert fit_depth_curve([]) == FULL_RANGE
    levels = convert_to_8_bits(np.uint16([[200, 32896, 65535]]), FULL_RANGE)
    assert levels.tolist() == [[1, 128, 255]]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("background", [2000, 0, 65535])
def test_low_contrast_defect_in_a_16_bit_file_stays_visible(suffix, background):
    image = np.full((200, 200), 2000, np.uint16)
    image[:, :40] = background
    image[100:103, 100:103] = 2030
    decoded = decode_image(cv2.imencode(suffix, image)[1].tobytes(), "a")
    assert decoded.dtype == np.uint8
    assert 20 <= int(decoded[101, 101]) - int(decoded[150, 150]) <= 30


def test_mapping_is_monotonic_and_fills_the_8_bit_range():
    ramp = np.tile(np.arange(4096, dtype=np.uint16), (4, 1))
    levels = convert_to_8_bits(np.dstack([ramp] * 3))[0, :, 0].astype(int)
    assert set(np.diff(levels)) == {0, 1}
    assert np.ptp(levels) >= 250


def test_8_bits_saved_as_16_are_restored_exactly():
    image = np.random.default_rng(0).integers(100, 130, (64, 96), np.uint8)
    assert np.array_equal(convert_to_8_bits(image * np.uint16(257)), image)
