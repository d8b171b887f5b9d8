"""Mosaic, CutMix, and the draw and apply steps of the whole policy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import HEIGHT, WIDTH, compute_mask_box, make_random_sample, make_sample
from support.splits import make_split
from support.structures import make_target

from flawline.config.params import AugmentParams
from flawline.structures.geometry import PAD_VALUE, InputGeometry
from flawline.structures.sample import Sample
from flawline.transforms.augment import Augmenter
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.mixing import apply_cutmix, draw_cutmix_box
from flawline.transforms.plan import apply_plan
from flawline.transforms.planner import AugmentationPlanner

SEEDS = st.integers(0, 2**32 - 1)
SIZE = np.array([WIDTH, HEIGHT])
MOSAIC_POLICY = AugmentParams(
    quarter_turn=0.5, scale=0.5, crop=0.3, mosaic=1, exposure=0, lighting=0, blur=0
)
FULL_POLICY = AugmentParams(mosaic=1, cutmix=1, gaussian_noise=1, salt_and_pepper=1, rotation=20)


def create_mosaic(rng, crop_size):
    samples = [make_random_sample(rng) for _ in range(4)]
    targets = [sample.target for sample in samples]
    split = make_split([sample.image for sample in samples], targets)
    split = replace(split, geometry=InputGeometry((WIDTH, HEIGHT), crop_size=crop_size))
    requests = [CropRequest(index, targets[index].boxes[0].tolist()) for index in range(4)]
    return Augmenter(split, "plain", MOSAIC_POLICY, requests).create_sample(requests[0], rng)


def create_cutmix(rng):
    base, overlay = make_random_sample(rng), make_random_sample(rng)
    return apply_cutmix(base, overlay, draw_cutmix_box(SIZE, rng))


@pytest.mark.parametrize(
    "create_sample",
    [
        pytest.param(lambda rng: create_mosaic(rng, None), id="mosaic of whole images"),
        pytest.param(lambda rng: create_mosaic(rng, (WIDTH, HEIGHT)), id="mosaic of crops"),
        pytest.param(create_cutmix, id="cutmix"),
    ],
)
def test_boxes_match_defect_pixels_after_mixing(create_sample):
    sample_count = 60
    box_count = defect_pixel_count = labelled_pixel_count = 0
    for seed in range(sample_count):
        sample = create_sample(np.random.default_rng(seed))
        assert sample.image.shape == (HEIGHT, WIDTH)
        defect_mask = sample.image > 150
        label_mask = np.zeros_like(defect_mask)
        for box in sample.target.boxes:
            x0, y0, x1, y1 = np.rint(box).astype(int)
            pixel_box = np.add(compute_mask_box(defect_mask[y0:y1, x0:x1]), (x0, y0, x0, y0))
            assert np.abs(box - pixel_box).max() <= 1
            label_mask[y0:y1, x0:x1] = True
        box_count += len(sample.target.boxes)
        defect_pixel_count += defect_mask.sum()
        labelled_pixel_count += (defect_mask & label_mask).sum()
    assert box_count >= sample_count
    # Only the remnants of defects that were mostly cropped or occluded have no box.
    assert labelled_pixel_count > 0.85 * defect_pixel_count


@given(SEEDS)
def test_cutmix_drops_box_only_if_mostly_occluded(seed):
    blank = Sample(np.full((HEIGHT, WIDTH), PAD_VALUE, np.uint8))
    box = draw_cutmix_box(SIZE, np.random.default_rng(seed))
    result = apply_cutmix(make_sample((44, 28, 52, 36)), blank, box)
    assert len(result.target.boxes) == ((result.image == 255).sum() >= 16)


@pytest.mark.parametrize("shape", [(HEIGHT, WIDTH), (HEIGHT, WIDTH, 3)])
def test_full_policy_is_determined_by_seed_and_accepts_good_parts(shape):
    images = np.random.default_rng(0).integers(0, 255, (3, *shape), np.uint8)
    split = make_split(images, [make_target()] * 3)
    augmenter = Augmenter(split, "plain", FULL_POLICY, [CropRequest(1)])
    sample, same_seed_sample, other_seed_sample = (
        augmenter.create_sample(CropRequest(0), np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert sample.image.shape == shape
    assert sample.target.boxes.shape == (0, 4)
    assert np.array_equal(sample.image, same_seed_sample.image)
    assert not np.array_equal(sample.image, other_seed_sample.image)


def test_plan_is_drawn_without_pixels_and_gives_same_sample_each_time():
    source = make_sample((30, 20, 60, 40))
    request = CropRequest(0, [30, 20, 60, 40])
    planner = AugmentationPlanner(
        policy=FULL_POLICY,
        sizes=[(WIDTH, HEIGHT)],
        targets=[source.target],
        is_color=False,
        crop_size=(64, 64),
        mix_candidates=[request],
    )
    plan = planner.draw_plan(request, np.random.default_rng(0))
    first, second = (apply_plan(plan, [source.image], [source.target]) for _ in range(2))
    assert len(first.target.boxes) > 0
    assert np.array_equal(first.target.boxes, second.target.boxes)
    assert np.array_equal(first.image, second.image)
