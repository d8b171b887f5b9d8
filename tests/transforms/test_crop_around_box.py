"""The random crop around a defect."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structures import make_target

from flawline.config.params import AugmentParams
from flawline.structures.sample import Sample
from flawline.transforms.geometric import apply_affine, draw_crop_affine


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([(5, 5), (3, 3), (60, 2)]),
    st.sampled_from([(900, 700), (70, 300)]),
)
def test_crop_contains_its_defect(seed, box_size, image_size):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(4, np.subtract(image_size, box_size) - 3)
    box = np.array([x, y, x + box_size[0], y + box_size[1]])
    image = np.full(image_size[::-1], 114, np.uint8)
    image[y : box[3], x : box[2]] = 255
    policy = AugmentParams(quarter_turn=0.5, scale=0.1, crop=0)
    affine = draw_crop_affine(image_size, box, np.array([128, 96]), policy, rng)
    crop = apply_affine(Sample(image, make_target(box)), affine)
    x, y, width, height = cv2.boundingRect(np.uint8(crop.image > 160))
    assert crop.image.shape == (96, 128)
    assert crop.target.boxes[0] == pytest.approx([x, y, x + width, y + height], abs=1)
