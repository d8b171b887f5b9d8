"""The statistics that the image quality check is based on."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.inference.image_statistics import compute_statistics


def make_white_noise(shape):
    """Return an image with a mean of 100 and a standard deviation of 10."""
    return np.random.default_rng(0).normal(100, 10, shape).round().astype(np.uint8)


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([(), (3,)]), st.integers(0, 256))
def test_every_image_has_finite_positive_statistics(height, width, channels, level_count):
    image = np.random.default_rng(0).integers(0, max(1, level_count), (height, width, *channels))
    statistics = compute_statistics(image.astype(np.uint8))
    assert np.isfinite(statistics.cells).all()
    assert np.isfinite(np.log(statistics.overall)).all()


@pytest.mark.parametrize("shape", [(256, 256), (150, 901)])
def test_white_noise_has_its_analytic_statistics(shape):
    overall = compute_statistics(make_white_noise(shape)).overall
    assert overall.brightness == pytest.approx(101, abs=0.5)
    # The gradient's gain is 2 sin(pi f), about 1.9 in the noise band, on each of the two axes.
    assert overall.noise == pytest.approx(10 * 1.9 * 2**0.5, rel=0.05)
    assert overall.anisotropy == pytest.approx(1, abs=0.1)
    assert overall.coherence < 1.15
    assert overall.repetition < 1.1


def test_chroma_distinguishes_grey_from_a_color_image_with_a_neutral_mean():
    color_image = np.tile(np.uint8([[[90, 100, 110]], [[110, 100, 90]]]), (32, 64, 1))
    color_image[:, ::2] = color_image[:, ::2, ::-1]
    grey_image = np.full_like(color_image, 100)
    for image, chroma in ((color_image, 21), (grey_image, 1)):
        overall = compute_statistics(image).overall
        assert (overall.blue_ratio, overall.red_ratio) == pytest.approx((1, 1), abs=0.01)
        assert overall.chroma == pytest.approx(chroma)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("offset", [37, 100, 140])
def test_repeated_band_is_detected_after_jpeg_compression(axis, offset):
    image = make_white_noise((200, 200)).take(np.arange(200) % offset, axis)
    image = cv2.imdecode(cv2.imencode(".jpg", image)[1], cv2.IMREAD_GRAYSCALE)
    assert compute_statistics(image).overall.repetition > 1.2
