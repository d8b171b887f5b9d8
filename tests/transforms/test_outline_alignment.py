"""Outlines follow the pixels through every augmentation, and change nothing else."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from flawline.config.params import AugmentParams
from flawline.structures.geometry import PAD_VALUE, get_image_size
from flawline.structures.polygons import trace_outline
from flawline.structures.sample import Sample
from flawline.structures.target import Target
from flawline.transforms import photometric, visibility
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.geometric import resize_sample
from flawline.transforms.masks import rasterize_target
from flawline.transforms.plan import apply_plan
from flawline.transforms.planner import AugmentationPlanner

SIZE = (160, 128)
CONTRAST = 100


def make_sample(rng):
    """Return an image with a bright ring and a line through it, and their outline."""
    mask = np.zeros(SIZE[::-1], np.uint8)
    x, y = rng.integers(30, 98, 2).tolist()
    cv2.circle(mask, (x, y), 10, 1, 4)
    cv2.line(mask, (x - 20, y - 12), (x + 15, y + 18), 1, 2)
    x, y, width, height = cv2.boundingRect(mask)
    boxes = np.float32([[x, y, x + width, y + height]])
    target = Target(boxes, np.zeros(1, np.int64), [trace_outline(mask)])
    return Sample(PAD_VALUE + CONTRAST * mask, target)


@pytest.mark.parametrize("crop_size", [None, (96, 96)])
@pytest.mark.parametrize("seed", range(20))
def test_outline_stays_aligned_with_painted_mask(seed, crop_size, monkeypatch):
    # Every painted pixel keeps its label and its brightness.
    monkeypatch.setattr(visibility, "_MIN_VISIBLE_FRACTION", 0)
    monkeypatch.setattr(photometric, "adjust_brightness_contrast", lambda image, _: image)
    monkeypatch.setattr("flawline.transforms.paste._MIN_OPACITY", 1)
    rng = np.random.default_rng(seed)
    samples = [make_sample(rng), make_sample(rng), Sample(np.full(SIZE[::-1], PAD_VALUE, np.uint8))]
    images, targets = [item.image for item in samples], [item.target for item in samples]
    requests = [CropRequest(index, targets[index].boxes[0].tolist()) for index in (0, 1)]
    requests.append(CropRequest(2, [50, 50, 50, 50]))
    policy = AugmentParams(mosaic=0.5, cutmix=0.5, paste=0.5, rotation=30, quarter_turn=0.5)
    planner = AugmentationPlanner(policy, [SIZE] * 3, targets, False, crop_size, requests)
    plan = planner.draw_plan(requests[0], rng)
    plan = replace(plan, blur_sigma=None, noise=None, salt_and_pepper=None)

    sample = apply_plan(plan, images, targets)
    box_sample = apply_plan(plan, images, [replace(target, outlines=None) for target in targets])
    assert np.array_equal(sample.image, box_sample.image)
    assert np.array_equal(sample.target.boxes, box_sample.target.boxes)

    sample = resize_sample(sample, (128, 160))
    painted = (sample.image.astype(np.float32) - PAD_VALUE) / CONTRAST
    expected = painted.reshape(80, 2, 64, 2).mean(axis=(1, 3))
    coverage = rasterize_target(sample.target, get_image_size(sample.image), stride=2)
    assert np.abs(coverage - expected).max() < 0.4  # a shift of one pixel gives 0.5


def test_mask_matches_hand_computed_value():
    hairline = [np.float32([[0, 0], [3, 0], [3, 1], [0, 1]])]
    target = Target(np.float32([[0, 0, 3, 1], [3, 2, 6, 4]]), np.arange(2), [hairline, None])
    assert rasterize_target(target, (8, 4), 2).tolist() == [[0.5, 0.25, 0, 0], [0, -1, -1, 0]]
