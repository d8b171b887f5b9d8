"""The conversion to a model's channels, and the stored form of the preprocessing."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from flawline.imaging.decode import decode_image
from flawline.imaging.preprocess import Preprocessing
from flawline.structures.geometry import InputGeometry

CLAHE = {"op": "clahe", "clip_limit": 2.0, "grid": 4}
GREY_IMAGE = np.random.default_rng(0).integers(100, 130, (64, 96), np.uint8)


@pytest.mark.parametrize("mode", ["P", "LA", "RGBA", "RGB"])
def test_palette_or_alpha_channel_changes_no_pixel(mode):
    file = io.BytesIO()
    Image.fromarray(GREY_IMAGE).convert(mode).save(file, "png")
    preprocessing = Preprocessing(InputGeometry((96, 64)), channels=1)
    assert np.array_equal(preprocessing(decode_image(file.getvalue(), "a")), GREY_IMAGE)


@pytest.mark.parametrize(("channels", "expected_shape"), [(1, (32, 64)), (3, (32, 64, 3))])
def test_grey_image_saved_as_color_gives_the_same_input(channels, expected_shape):
    preprocessing = Preprocessing(InputGeometry((64, 32)), channels, [CLAHE])
    assert preprocessing(GREY_IMAGE).shape == expected_shape
    assert np.array_equal(preprocessing(GREY_IMAGE), preprocessing(np.dstack([GREY_IMAGE] * 3)))


def test_16_bit_image_gets_a_fitted_curve_if_there_is_no_depth_curve():
    preprocessing = Preprocessing(InputGeometry((96, 64)), channels=1, depth_curve=None)
    result = preprocessing(GREY_IMAGE.astype(np.uint16) + 2000).astype(int)
    assert np.ptp(result) >= 25  # of 29; the full 16-bit range would leave at most 1
    assert np.corrcoef(result.ravel(), GREY_IMAGE.ravel())[0, 1] > 0.99


def test_json_round_trip_preserves_every_field():
    geometry = InputGeometry((320, 256), scale=0.5, crop_size=(192, 160), full_image_scale=0.25)
    preprocessing = Preprocessing(geometry, 3, [CLAHE], [[0, 0], [4095, 255]], "area")
    values = json.loads(json.dumps(preprocessing.to_dict()))
    assert Preprocessing.from_dict(values) == preprocessing
