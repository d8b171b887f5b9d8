"""Box-level average precision."""

import pytest
from support.structures import make_prediction, make_target

from flawline.evaluation.average_precision import AREA_RANGES, evaluate_detections


def test_average_precision_matches_hand_computed_value():
    # By score: an exact match, a false positive on a good part, and a match at IoU 0.72.
    targets = [make_target((0, 0, 10, 10), (20, 0, 30, 10)), make_target()]
    predictions = [
        make_prediction((0, 0, 10, 10, 0, 0.9), (20, 0, 27.2, 10, 0, 0.7)),
        make_prediction((0, 0, 10, 10, 0, 0.8), (0, 0, 10, 10, 1, 0.9)),
    ]
    metrics = evaluate_detections(targets, predictions, ["crack", "absent"])
    ap_with_two_matches = (51 + 50 * 2 / 3) / 101  # at the five IoUs from 0.5 to 0.7
    ap_with_one_match = 51 / 101
    assert metrics.ap50 == pytest.approx({"crack": ap_with_two_matches})
    assert metrics.map50_95 == pytest.approx((ap_with_two_matches + ap_with_one_match) / 2)
    assert sorted(metrics.scores[metrics.is_true_positive]) == pytest.approx([0.7, 0.9])


def test_map50_is_zero_without_detections():
    metrics = evaluate_detections([make_target((0, 0, 9, 9))], [make_prediction()], ["crack"])
    assert metrics.map50 == 0


def test_area_range_restricts_the_boxes():
    targets = [make_target((0, 0, 10, 10), (0, 20, 100, 120))]
    predictions = [make_prediction((0, 20, 100, 120, 0, 0.9))]
    ap50_by_size = {
        name: evaluate_detections(targets, predictions, ["a"], area_range).ap50
        for name, area_range in AREA_RANGES.items()
    }
    assert ap50_by_size == {"small": {"a": 0}, "medium": {}, "large": {"a": pytest.approx(1)}}
