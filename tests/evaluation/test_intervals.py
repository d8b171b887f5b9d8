"""Confidence intervals of rates, and sample sizes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from support.evaluation import make_rate

from flawline.evaluation.intervals import compute_required_sample_size, estimate_rate


@given(st.integers(1, 500), st.floats(0, 1))
def test_interval_of_independent_parts_matches_scipy(image_count, fraction):
    event_count = round(fraction * image_count)
    rate = make_rate(event_count, image_count)
    two_sided = binomtest(event_count, image_count).proportion_ci()
    one_sided = binomtest(event_count, image_count, alternative="less").proportion_ci()
    assert (rate.low, rate.high) == pytest.approx(two_sided, abs=1e-9)
    assert rate.upper_bound == pytest.approx(one_sided.high, abs=1e-9)


def test_images_of_one_part_count_as_one_observation():
    rate = make_rate(6, 60, images_per_part=6)
    expected = make_rate(1, 10)
    assert rate.effective_sample_size == pytest.approx(10)
    assert (rate.low, rate.high) == pytest.approx((expected.low, expected.high))


def test_unequal_groups_lower_the_effective_sample_size():
    rate = estimate_rate(np.zeros(4, bool), np.array([0, 0, 0, 1]))
    assert rate.effective_sample_size == 16 / 10


def test_required_sample_size_is_the_smallest_that_confirms_the_target():
    assert [compute_required_sample_size(target) for target in (0.05, 0.01, 0)] == [59, 299, None]
    assert make_rate(0, 59).upper_bound <= 0.05 < make_rate(0, 58).upper_bound
