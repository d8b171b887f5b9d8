"""Threshold selection: for the two targets, for the lowest cost, and for the best F1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support.evaluation import compute_error_rates, make_part_scores
from support.structures import make_prediction, make_target

from flawline.config.params import EvaluateParams
from flawline.evaluation.average_precision import evaluate_detections
from flawline.evaluation.operating_points import list_operating_points
from flawline.evaluation.thresholds import (
    select_max_f1_threshold,
    select_min_cost_threshold,
    select_threshold_at_recall,
    select_thresholds,
)
from flawline.evaluation.verdicts import PartScores

BOX = (0, 0, 9, 9)
OTHER_BOX = (20, 0, 29, 9)

seeds = st.integers(0, 2**32 - 1)


def select_threshold(part_scores, **settings):
    return select_thresholds(EvaluateParams(**settings), part_scores, None, ["a"]).threshold


@pytest.mark.parametrize("lowest_score", [0, 0.004, 0.03, 0.05])
@pytest.mark.parametrize("settings", [{}, {"target_escape_rate": 0.0}])
def test_inseparable_defect_causes_no_false_rejects(lowest_score, settings):
    part_scores = make_part_scores([lowest_score] + [0.8] * 14, [0.05] * 40)
    assert 0.2 < select_threshold(part_scores, **settings) < 0.5


def test_model_that_separates_no_defect_rejects_no_good_part():
    part_scores = make_part_scores([0.02] * 10, np.linspace(0.05, 0.3, 50))
    assert compute_error_rates(part_scores, select_threshold(part_scores)) == (1, 0)


def test_separable_defect_has_priority_over_the_false_reject_target():
    part_scores = make_part_scores([0.2] + [0.8] * 9, [0.01] * 92 + [0.3] * 8)
    assert compute_error_rates(part_scores, select_threshold(part_scores)) == (0, 0.08)


def test_threshold_rises_with_the_scores_of_good_parts():
    thresholds = [
        select_threshold(make_part_scores([0.8] * 20, [good_score] * 50))
        for good_score in (0.02, 0.2, 0.5)
    ]
    assert 0.02 < thresholds[0] < 0.5 < thresholds[2] < 0.8
    assert thresholds == sorted(thresholds)


@given(seeds, st.floats(0, 0.3), st.floats(0, 0.3), st.floats(0, 4))
def test_both_targets_are_met_if_any_threshold_meets_them(
    seed, escape_target, false_reject_target, logit_gap
):
    rng = np.random.default_rng(seed)
    defective_scores = expit(rng.normal(logit_gap - 2, 1, rng.integers(1, 90)))
    good_scores = expit(rng.normal(-2, 1, rng.integers(1, 200)))
    part_scores = make_part_scores(defective_scores, good_scores)
    settings = {
        "target_escape_rate": escape_target,
        "target_false_reject_rate": false_reject_target,
    }

    def meets_targets(threshold):
        escape_rate = (defective_scores < threshold).mean()
        reject_rate = (good_scores >= threshold).mean()
        return escape_rate <= escape_target + 1e-9 and reject_rate <= false_reject_target + 1e-9

    is_feasible = any(meets_targets(score) for score in part_scores.scores[:, 0] if score >= 0.01)
    threshold = select_threshold(part_scores, **settings)
    assert meets_targets(threshold) == is_feasible
    _, false_reject_rate = compute_error_rates(part_scores, threshold)
    assert false_reject_rate <= max(0.1, false_reject_target) + 1e-9
    params = EvaluateParams(**settings)
    trade_off = list_operating_points(params, part_scores, np.array([threshold]))
    assert trade_off.meets_both_targets == is_feasible


@given(seeds, st.floats(0, 0.3))
def test_each_class_meets_its_escape_target(seed, target):
    rng = np.random.default_rng(seed)
    failing_classes = rng.random((80, 2)) < 0.3
    scores = rng.uniform(0.02, 0.5, (80, 2)) + 0.5 * failing_classes
    part_scores = PartScores(failing_classes, scores, rng.integers(0, 70, 80))
    params = EvaluateParams(target_escape_rate=target, by_class=True, class_escape_rates={"b": 0.0})
    thresholds = select_thresholds(params, part_scores, None, ["a", "b"]).class_thresholds
    verdicts = part_scores.apply_thresholds(np.array([thresholds["a"], thresholds["b"]]))
    assert (~verdicts.is_stopped[failing_classes[:, 0]]).mean() <= target + 1e-9
    assert verdicts.is_stopped[failing_classes[:, 1]].all()


def test_recall_threshold_uses_the_confidence_bound_only_with_enough_parts():
    scores = np.arange(1, 101) / 100
    # One escape in 100 parts confirms 5%. With 20 parts, no count does, so 5 in 100 may escape.
    assert select_threshold_at_recall(scores, np.arange(100), 0.05) == 0.02
    assert select_threshold_at_recall(scores, np.arange(100) // 5, 0.05) == 0.06


@pytest.mark.parametrize(("escape_cost", "expected"), [(2, 0.7), (4, 0.15)])
def test_min_cost_threshold_matches_hand_computed_value(escape_cost, expected):
    defective_scores = np.array([0.2, 0.8])
    good_scores = np.array([0.1, 0.3, 0.4, 0.6])
    threshold = select_min_cost_threshold(defective_scores, good_scores, escape_cost)
    assert threshold == pytest.approx(expected)


def test_rarer_defects_in_production_raise_the_min_cost_threshold():
    part_scores = make_part_scores([0.2, 0.8], [0.1, 0.3, 0.4, 0.6])
    thresholds = [
        select_threshold(part_scores, escape_cost=4, defective_share=fraction)
        for fraction in (None, 0.01)
    ]
    assert thresholds == pytest.approx([0.15, 0.7])


@pytest.mark.parametrize(
    ("is_true_positive", "expected"),
    [  # Neither expected value is the fallback of 0.5.
        ([0, 1, 0, 1, 0], 0.65),  # F1 by descending score: 2/3, 1/2, 4/5, 2/3, 4/7
        ([1, 1, 0, 0, 0], 0.85),  # 2/3, 1/2, 2/5, 1/3, 4/7
    ],
)
def test_max_f1_threshold_matches_hand_computed_value(is_true_positive, expected):
    scores = np.array([0.2, 0.9, 0.8, 0.7, 0.6])
    threshold = select_max_f1_threshold(scores, np.array(is_true_positive, bool), target_count=2)
    assert threshold == pytest.approx(expected)


def test_max_f1_threshold_falls_back_without_true_positives():
    scores = np.array([0.2, 0.9, 0.8, 0.7, 0.6])
    assert select_max_f1_threshold(scores, np.zeros(5, bool), target_count=2) == 0.5


def test_threshold_maximizes_box_f1_without_good_parts():
    prediction = make_prediction((*BOX, 0, 0.75), (*OTHER_BOX, 0, 0.5))
    box_metrics = evaluate_detections([make_target(BOX)], [prediction], ["a"])
    part_scores = make_part_scores([0.75], [])
    selection = select_thresholds(EvaluateParams(), part_scores, box_metrics, ["a"])
    assert selection.threshold == 0.625
    assert "no good parts" in selection.basis


@pytest.mark.parametrize(
    ("settings", "expected", "expected_by_class"),
    [
        ({}, 0.25, {}),
        ({"target_escape_rate": 0.5}, 0.625, {}),
        ({"class_escape_rates": {"a": 0.0}}, 0.25, {"a": 0.25}),
        ({"target_escape_rate": 0.5, "class_escape_rates": {"a": 0.0}}, 0.625, {"a": 0.25}),
    ],
)
def test_escape_targets_apply_without_good_parts(settings, expected, expected_by_class):
    predictions = [
        make_prediction((*BOX, 0, 0.75), (*OTHER_BOX, 0, 0.5)),
        make_prediction((*OTHER_BOX, 0, 0.25)),
    ]
    box_metrics = evaluate_detections([make_target(BOX)] * 2, predictions, ["a"])
    part_scores = make_part_scores([0.75, 0.25], [])
    selection = select_thresholds(EvaluateParams(**settings), part_scores, box_metrics, ["a"])
    assert selection.threshold == expected
    assert selection.class_thresholds == expected_by_class
