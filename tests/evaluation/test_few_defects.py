"""The threshold, the operating range and the gate with few or no defects."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from support.evaluation import make_part_scores

from flawline.config.params import EvaluateParams, RegisterParams
from flawline.evaluation.gate import find_unmet_targets, find_violations, get_target_rates
from flawline.evaluation.operating_range import find_stable_conditions
from flawline.evaluation.thresholds import select_threshold_at_false_reject_rate, select_thresholds

GOOD_SCORES = np.arange(1, 101) / 1000


@pytest.mark.parametrize(
    ("part_count", "images_per_part", "expected_reject_count"),
    # The 95% upper bounds: 4.7% for 1 of 100, 6.2% for 2; 4.5% for 4 of 200, 5.2% for 5.
    [(30, 1, 0), (100, 1, 1), (200, 1, 4), (50, 4, 0)],
)
def test_threshold_meets_the_false_reject_target_with_confidence(
    part_count, images_per_part, expected_reject_count
):
    scores = np.linspace(0.1, 0.5, part_count * images_per_part)
    groups = np.arange(len(scores)) // images_per_part
    threshold = select_threshold_at_false_reject_rate(scores, groups, 0.05)
    assert threshold == pytest.approx(scores[-1 - expected_reject_count], abs=1e-5)
    assert (scores >= threshold).sum() == expected_reject_count


@pytest.mark.parametrize("part_count", [5, 10, 30, 100])
def test_mean_false_reject_rate_of_new_parts_is_within_the_target(part_count):
    rng = np.random.default_rng(0)
    new_scores = expit(rng.normal(-4, 1, 5000))
    rates = []
    for scores in expit(rng.normal(-4, 1, (200, part_count))):
        threshold = select_threshold_at_false_reject_rate(scores, np.arange(part_count), 0.05)
        rates.append((new_scores >= threshold).mean())
    assert 0.005 < np.mean(rates) <= 0.055  # with 0.005 for the simulation's error


@pytest.mark.parametrize(
    ("mode", "defective_count", "uses_defects"),
    [
        ("supervised", 0, False),
        ("supervised", 2, True),
        ("anomaly", 0, False),
        ("hybrid", 19, False),
        ("hybrid", 20, True),
    ],
)
def test_false_reject_target_decides_without_enough_defects(mode, defective_count, uses_defects):
    params = EvaluateParams(by_class=True, class_escape_rates={"a": 0.0})
    part_scores = make_part_scores([0.9] * defective_count, GOOD_SCORES)
    selection = select_thresholds(params, part_scores, None, ["a"], mode)
    assert (selection.threshold == pytest.approx(0.099, abs=1e-5)) != uses_defects
    assert bool(selection.class_thresholds) == uses_defects
    assert ("not applied: evaluate.by_class" in selection.basis) != uses_defects


def make_inspector(compute_logit):
    """Return an inspector with a threshold of 0.5, whose logit is a function of the mean level."""
    manifest = SimpleNamespace(
        thresholds=np.array([0.5]),
        compute_class_scores=lambda level: np.array([expit(compute_logit(level))]),
    )
    return SimpleNamespace(manifest=manifest, detect_defects=lambda image, **_: image.mean())


@pytest.mark.parametrize(
    ("compute_logit", "defective_levels", "expected_gains"),
    [
        (lambda level: -4, [], {0.8, 1, 1.25}),  # stable scores never justify more than this
        (lambda level: -4 + 2 * (level > 110), [], {0.8, 1}),
        (lambda level: -4 - 2 * (level < 90), [], {1, 1.25}),
        (lambda level: -4 + 8 * (level > 190), [200], {1, 1.25}),
    ],
)
def test_only_mild_conditions_with_stable_scores_are_tolerated(
    compute_logit, defective_levels, expected_gains
):
    good_images = [np.full((8, 8), 100, np.uint8)] * 8
    defective_images = [np.full((8, 8), level, np.uint8) for level in defective_levels]
    result = find_stable_conditions(make_inspector(compute_logit), good_images, defective_images, 1)
    assert {condition.gain for condition in result.tolerated} == expected_gains
    assert max(condition.blur_x for condition in result.tolerated) == 0.6
    assert min(condition.contrast for condition in result.tolerated) == 0.8


@pytest.mark.parametrize("use_bounds", [False, True])
def test_gate_warns_about_unknown_escapes_and_skips_undefined_map(use_bounds):
    targets = get_target_rates({})
    metrics = {"false_reject_rate": 0, "false_reject_rate_bound": 0.03}
    metrics["independent_good_parts"] = 100
    assert find_violations(RegisterParams(use_bounds=use_bounds), metrics, targets) == []
    (warning,) = find_unmet_targets(metrics, targets)
    assert warning.startswith("not enough data for escape_rate")
    (violation,) = find_violations(RegisterParams(max_escape_rate=0.05), metrics, targets)
    assert violation.startswith("escape_rate is unknown")


def test_gate_fails_a_run_without_test_metrics():
    (violation,) = find_violations(RegisterParams(), {}, get_target_rates({}))
    assert violation.startswith("map50 is unknown")
