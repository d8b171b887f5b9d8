"""Size rules on labelled defects, and the error of the measured length."""

from dataclasses import replace

import numpy as np
import pytest
from support.structures import make_prediction, make_target

from flawline.evaluation.length_error import compute_length_metrics
from flawline.evaluation.verdicts import find_failing_classes
from flawline.inference.rules import Rules
from flawline.structures.prediction import convert_box_to_ring

BOX = (0, 0, 40, 40)


def make_outlined_target(*ring_boxes):
    return replace(make_target(BOX), outlines=[list(map(convert_box_to_ring, ring_boxes))])


def test_labelled_defects_are_measured_from_their_outlines():
    targets = [
        make_target(BOX),  # 16 mm²
        make_outlined_target((0, 0, 40, 25)),  # 10 mm², which equals the limit
        make_outlined_target(BOX, (5, 5, 35, 35)),  # 7 mm² around a hole
        make_target(),
    ]
    rules = Rules(min_area_mm2={"a": 10}, mm_per_pixel=0.1)
    assert find_failing_classes(targets, ["a"], rules).ravel().tolist() == [1, 1, 0, 0]


def test_length_error_is_the_median_over_matched_outlines():
    outlined = make_outlined_target(BOX)
    rows = [(outlined, 40, 0.9), (outlined, 44, 0.9), (outlined, 60, 0.9)]  # 0%, 10% and 50%
    rows += [(outlined, 90, 0.9), (outlined, 70, 0.1), (make_target(BOX), 70, 0.9)]  # not counted
    targets = [target for target, _, _ in rows]
    predictions = [make_prediction((0, 0, length, 40, 0, score)) for _, length, score in rows]
    metrics = compute_length_metrics(targets, predictions, np.array([0.5]))
    assert metrics == {"length_error": pytest.approx(0.1), "length_error_count": 3}
