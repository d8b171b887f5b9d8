import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.samples import HEIGHT, WIDTH, compute_mask_box, make_random_sample, make_sample

from flawline.config.params import AugmentParams
from flawline.structures.boxes import compute_areas
from flawline.transforms.geometric import AffineParams, apply_affine, draw_image_affine

SEEDS = st.integers(0, 2**32 - 1)
SIZE = np.array([WIDTH, HEIGHT])
AXIS_ALIGNED_POLICY = AugmentParams(quarter_turn=0.5, scale=0.5, crop=0.3)


def apply_random_affine(sample, policy, rng):
    return apply_affine(sample, draw_image_affine((WIDTH, HEIGHT), policy, rng))


def test_flip_is_exact():
    sample = make_sample((10, 20, 13, 50))
    flipped = apply_affine(sample, AffineParams(np.diag([-1.0, 1]), np.array([WIDTH, 0]), SIZE))
    assert np.array_equal(flipped.image, sample.image[:, ::-1])
    assert flipped.target.boxes.tolist() == [[83, 20, 86, 50]]


def test_rotation_by_90_degrees_is_exact():
    sample = make_sample((10, 20, 13, 50))
    rotation = np.array([[0.0, -1], [1, 0]])
    rotated = apply_affine(sample, AffineParams(rotation, np.array([HEIGHT, 0]), SIZE[::-1]))
    assert np.array_equal(rotated.image, np.rot90(sample.image, -1))
    assert rotated.target.boxes.tolist() == [[14, 10, 44, 13]]


@given(SEEDS)
def test_box_follows_flips_right_angles_scale_and_translation(seed):
    rng = np.random.default_rng(seed)
    sample = make_random_sample(rng)
    params = draw_image_affine((WIDTH, HEIGHT), AXIS_ALIGNED_POLICY, rng)
    result = apply_affine(sample, params)
    defect_mask = result.image > 184
    if len(result.target.boxes):
        (box,) = result.target.boxes
        assert box == pytest.approx(compute_mask_box(defect_mask), abs=0.75)
    else:  # a box is dropped below a visible fraction of 0.25, and pixels are rounded
        full_area = abs(np.linalg.det(params.linear)) * compute_areas(sample.target.boxes[0])
        assert defect_mask.sum() < 0.35 * full_area


@given(SEEDS)
def test_box_follows_arbitrary_rotation(seed):
    policy = AugmentParams(rotation=180, scale=0, crop=0)
    result = apply_random_affine(make_sample((33, 27, 63, 37)), policy, np.random.default_rng(seed))
    assert result.target.boxes[0] == pytest.approx(compute_mask_box(result.image > 150), abs=1.25)


@given(SEEDS, st.sampled_from([(8, 32, 88, 33), (47, 2, 48, 62), (47, 31, 50, 34)]))
def test_thin_and_tiny_defects_keep_their_boxes(seed, box):
    rng = np.random.default_rng(seed)
    result = apply_random_affine(make_sample(box), AXIS_ALIGNED_POLICY, rng)
    assert len(result.target.boxes) == 1
    assert result.image.max() > 130


def test_scratch_segment_is_kept_and_edge_of_compact_defect_is_dropped():
    translation = AffineParams(np.eye(2), np.array([-78, 0]), SIZE)
    scratch = apply_affine(make_sample((0, 10, 96, 12)), translation)
    compact_defect = apply_affine(make_sample((30, 0, 82, 60)), translation)
    assert scratch.target.boxes.tolist() == [[0, 10, 18, 12]]
    assert len(compact_defect.target.boxes) == 0
