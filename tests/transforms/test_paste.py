from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import compute_mask_box
from support.splits import make_split
from support.structures import make_target

from flawline.config.params import FLIPS_ONLY
from flawline.structures.geometry import get_image_size
from flawline.structures.sample import Sample
from flawline.transforms.augment import Augmenter
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.paste import apply_paste, draw_paste

SOURCE_SIZE = (160, 100)


def make_flat_image(size, value, is_color=False):
    width, height = size
    return np.full((height, width, 3) if is_color else (height, width), value, np.uint8)


def make_dark_defect_sample(box, is_color=False):
    image = make_flat_image(SOURCE_SIZE, 100, is_color)
    image[box[1] : box[3], box[0] : box[2]] = 20
    return Sample(image, make_target(box))


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_box_follows_defect_and_defect_matches_background_brightness(seed, is_color):
    rng = np.random.default_rng(seed)
    x, y, width, height = rng.integers([0, 0, 1, 1], [141, 81, 21, 21])
    box = np.array([x, y, x + width, y + height])
    background = make_flat_image(rng.integers(90, 300, 2), 200, is_color)
    context = rng.integers(10, 200, 2)
    params = draw_paste(SOURCE_SIZE, box, get_image_size(background), context, rng)
    result = apply_paste(make_dark_defect_sample(box, is_color), background, params)
    assert get_image_size(result.image) == params.output_size
    grey_image = result.image[..., 0] if is_color else result.image
    expected_box = compute_mask_box(grey_image < 190)
    assert result.target.boxes.tolist() == [params.pasted_box.tolist()] == [expected_box]
    # At the background's brightness the defect is 40, and it keeps at least 60% of its contrast.
    assert 39 <= grey_image.min() <= 105
    assert np.unique(grey_image[grey_image >= 190]) == pytest.approx(200, abs=1)
    assert (background == 200).all()


def test_edge_defect_stays_on_edge_and_large_defect_is_not_pasted():
    def draw_params(box):
        context = np.array([1000, 1000])
        return draw_paste(SOURCE_SIZE, np.array(box), (90, 200), context, np.random.default_rng(0))

    assert draw_params([150, 0, 160, 10]).pasted_box.tolist() == [80, 0, 90, 10]
    assert draw_params([0, 0, 80, 80]) is None


@pytest.mark.parametrize(("is_candidate_good", "expected_median"), [(True, 200), (False, 100)])
def test_defect_is_pasted_only_onto_good_parts(is_candidate_good, expected_median):
    box = [70, 40, 80, 50]
    source = make_dark_defect_sample(box)
    candidate_target = make_target() if is_candidate_good else source.target
    images = [source.image, make_flat_image(SOURCE_SIZE, 200)]
    split = make_split(images, [source.target, candidate_target])
    split = replace(split, geometry=replace(split.geometry, crop_size=(64, 64)))
    policy = FLIPS_ONLY.model_copy(update={"paste": 1.0})
    augmenter = Augmenter(split, "plain", policy, [CropRequest(1)])
    result = augmenter.create_sample(CropRequest(0, box), np.random.default_rng(0))
    assert len(result.target.labels) == 1
    assert np.median(result.image) == expected_median
