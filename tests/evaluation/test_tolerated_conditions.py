"""Selecting the imaging conditions that a model tolerates."""

from types import SimpleNamespace

import numpy as np
import pytest

from flawline.evaluation.operating_range import find_tolerated_conditions, list_degradations
from flawline.imaging.degradation import Degradation


@pytest.mark.parametrize(("image_count", "expected"), [(8, {0.5, 0.65, 0.8, 1, 1.25}), (7, {1})])
def test_condition_is_tolerated_only_if_the_milder_ones_are(image_count, expected):
    def inspect_image(image):  # misses the defect at gains of 0.35 and 1.5, but not beyond them
        return SimpleNamespace(verdict="pass" if image.mean() in (35, 150) else "fail")

    gain_changes = [
        degradation
        for degradation in list_degradations(1)
        if degradation == Degradation(gain=degradation.gain)
    ]
    images = [np.full((8, 8), 100, np.uint8)] * image_count
    result = find_tolerated_conditions(inspect_image, images, gain_changes[::-1], 0.05)
    assert {degradation.gain for degradation in result.tolerated} == expected
