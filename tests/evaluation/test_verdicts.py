"""Verdicts from scores, and their error rates."""

import numpy as np
import pytest
from support.structures import make_prediction, make_target

from flawline.evaluation.average_precision import evaluate_detections
from flawline.evaluation.verdicts import (
    PartScores,
    PartVerdicts,
    compute_all_rates,
    find_failing_classes,
)
from flawline.inference.rules import Rules


def test_rates_match_hand_computed_values():
    is_defective = np.array([1, 1, 1, 1, 0, 0], bool)
    is_stopped = np.array([1, 1, 1, 0, 1, 1], bool)
    rates = PartVerdicts(is_defective, is_stopped, np.arange(6)).compute_rates()
    assert {name: rate.value for name, rate in rates.items()} == pytest.approx(
        {
            "escape_rate": 1 / 4,
            "false_reject_rate": 1,
            "accuracy": 1 / 2,
            "precision": 3 / 5,
            "recall": 3 / 4,
            "f1": 2 / 3,
        }
    )
    assert all(rate.low < rate.value <= rate.high for rate in rates.values())


@pytest.mark.parametrize(
    ("is_defective", "expected"),
    [(True, ["escape_rate", "recall"]), (False, ["false_reject_rate"])],
)
def test_rate_is_unknown_without_parts_of_its_kind(is_defective, expected):
    rates = PartVerdicts(np.full(3, is_defective), np.ones(3, bool), np.arange(3)).compute_rates()
    assert [name for name, rate in rates.items() if rate.value is not None] == expected


def test_part_is_good_if_the_rules_tolerate_its_labelled_defects():
    rules = Rules(ignore=[[0, 0, 20, 100]], min_size={"scratch": 30}, min_count={"pit": 2})
    targets = [
        make_target((30, 5, 35, 10)),
        make_target((30, 5, 35, 10), (40, 5, 45, 10)),
        make_target(),
    ]
    failing_classes = find_failing_classes(targets, ["pit", "scratch"], rules)
    assert failing_classes.any(axis=1).tolist() == [False, True, False]


def test_strict_recall_requires_the_correct_class_and_location():
    box = (0, 0, 10, 10)
    other_box = (20, 0, 30, 10)
    predictions = [
        make_prediction((*box, 0, 0.9)),
        make_prediction((*box, 1, 0.9)),  # wrong class
        make_prediction((*other_box, 0, 0.9)),  # wrong location
        make_prediction((*other_box, 0, 0.9), (*box, 0, 0.2)),  # correct, but below the threshold
    ]
    box_metrics = evaluate_detections([make_target(box)] * 4, predictions, ["a", "b"])
    part_scores = PartScores(np.tile([True, False], (4, 1)), np.full((4, 2), 0.9), np.arange(4))
    rates = compute_all_rates(part_scores, box_metrics, np.full(2, 0.5))
    assert rates["recall"].value == 1
    assert rates["strict_recall"].value == 0.25
