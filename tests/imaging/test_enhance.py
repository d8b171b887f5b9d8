"""The enhancement steps."""

import cv2
import numpy as np
import pytest

from flawline.config.enhance import EnhanceParams
from flawline.imaging.enhance import ENHANCEMENT_STEPS, apply_chain

CLAHE = {"op": "clahe", "clip_limit": 2.0, "grid": 4}
LIFT_PART = {"op": "lift_part", "radius": 1}
GREY_IMAGE = np.random.default_rng(0).integers(100, 130, (64, 96), np.uint8)


def test_clahe_on_grey_matches_opencv():
    expected = cv2.createCLAHE(2, (4, 4)).apply(GREY_IMAGE)
    assert np.array_equal(apply_chain(GREY_IMAGE, [CLAHE]), expected)


def test_clahe_block_size_overrides_the_grid():
    image = np.random.default_rng(0).integers(90, 140, (39, 65), np.uint8)
    expected = cv2.createCLAHE(2, (5, 3)).apply(image)
    assert np.array_equal(apply_chain(image, [CLAHE | {"block": 13}]), expected)


def test_clahe_on_color_changes_only_the_lightness():
    image = np.dstack([GREY_IMAGE - 30, GREY_IMAGE, GREY_IMAGE + 30])
    before = cv2.cvtColor(image, cv2.COLOR_BGR2LAB).astype(int)
    after = cv2.cvtColor(apply_chain(image, [CLAHE]), cv2.COLOR_BGR2LAB).astype(int)
    assert after[..., 0].std() > 2 * before[..., 0].std()
    assert np.abs(after - before)[..., 1:].max() <= 2


def test_steps_from_the_params_run_in_order():
    steps = [{"op": op} for op in ("median_blur", "gaussian_blur", "clahe", "equalize")]
    params = EnhanceParams.model_validate({"chain": [*steps, {"op": "gamma", "power": 2}]})
    expected = cv2.GaussianBlur(cv2.medianBlur(GREY_IMAGE, 3), (0, 0), 1)
    expected = cv2.equalizeHist(cv2.createCLAHE(2, (4, 4)).apply(expected))
    result = apply_chain(GREY_IMAGE, params.model_dump()["chain"])
    assert np.array_equal(result, np.rint(255 * (expected / 255) ** 2))


@pytest.mark.parametrize("op", ENHANCEMENT_STEPS)
def test_each_step_accepts_its_params_and_preserves_the_shape(op):
    required_params = {"gain": {"factor": 1.5}, "gamma": {"power": 2}}.get(op, {})
    step = {"op": op, **required_params}
    chain = EnhanceParams.model_validate({"chain": [step]}).model_dump()["chain"]
    for image in (GREY_IMAGE, np.dstack([GREY_IMAGE] * 3)):
        result = apply_chain(image, chain)
        assert (result.shape, result.dtype) == (image.shape, np.uint8)


def test_lift_part_removes_the_background_and_keeps_a_crack():
    image = np.full((64, 64), 30, np.uint8)
    image[16:48, 16:48] = 200  # the part
    image[30:32, 16:40] = 25  # a crack from its edge
    image[5, 5] = 255  # dust on the background
    expected = np.zeros_like(image)
    expected[16:48, 16:48] = image[16:48, 16:48]
    assert np.array_equal(apply_chain(image, [LIFT_PART]), expected)


def test_lift_part_does_not_change_a_stained_surface():
    for image in (np.full((64, 64), 150, np.uint8), np.zeros((64, 64, 3), np.uint8)):
        image[20:28, 20:28] = 0
        assert np.array_equal(apply_chain(image, [LIFT_PART]), image)
