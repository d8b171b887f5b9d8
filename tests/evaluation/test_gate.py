"""The gate's limits, and its warnings about too few test parts."""

import pytest
from support.evaluation import make_rate

from flawline.config.params import EvaluateParams, RegisterParams
from flawline.evaluation.decision import decide_readiness
from flawline.evaluation.gate import find_unmet_targets, find_violations, get_target_rates
from flawline.evaluation.metrics import convert_rates_to_metrics

TARGET_RATES = get_target_rates({"target_false_reject_rate": "0.2"})


def make_rates(escapes, false_rejects):
    """Return both error rates. Each argument is a tuple of the arguments of `make_rate`."""
    return {"escape_rate": make_rate(*escapes), "false_reject_rate": make_rate(*false_rejects)}


def make_metrics(escapes, false_rejects):
    """Return the known metrics of `make_rates`, as evaluate's record stores them."""
    metrics = convert_rates_to_metrics(make_rates(escapes, false_rejects))
    metrics |= {"map50": 0.5, "map50_bound": 0.4}
    return {name: value for name, value in metrics.items() if value is not None}


@pytest.mark.parametrize(
    ("limits", "escapes", "false_rejects", "expected"),
    [
        ({}, (2, 40), (4, 20), []),
        (
            {},
            (40, 40),
            (5, 20),
            [
                "escape_rate is 1, which is above the limit of 0.05 (evaluate.target_escape_rate)",
                "false_reject_rate is 0.25, which is above the limit of 0.2 "
                "(evaluate.target_false_reject_rate)",
            ],
        ),
        ({}, (0, 40), (0, 0), []),
        ({"max_escape_rate": 0.1}, (4, 40), (0, 20), []),
        ({"max_escape_rate": 1.0, "max_false_reject_rate": 1.0}, (40, 40), (0, 0), []),
        (
            {"max_false_reject_rate": 0.5},
            (0, 40),
            (0, 0),
            [
                "false_reject_rate is unknown, so it cannot be checked against the limit of 0.5 "
                "(register.max_false_reject_rate)"
            ],
        ),
        (
            {"use_bounds": True},
            (0, 40),
            (0, 20),
            [
                "escape_rate_bound is 0.07216, which is above the limit of 0.05 "
                "(evaluate.target_escape_rate)"
            ],
        ),
    ],
)
def test_rate_limits_default_to_the_targets_of_evaluate(limits, escapes, false_rejects, expected):
    metrics = make_metrics(escapes, false_rejects)
    assert find_violations(RegisterParams(**limits), metrics, TARGET_RATES) == expected


@pytest.mark.parametrize(
    ("limits", "changes", "expected"),
    [
        (
            {},
            {"map50": 0.01},
            "map50 is 0.01, which is below the limit of 0.05 (register.min_map50)",
        ),
        (
            {},
            {"map50": float("nan")},
            "map50 is unknown, so it cannot be checked against the limit of 0.05 "
            "(register.min_map50)",
        ),
        (
            {"max_latency_ms": 2},
            {"latency_ms": 3},
            "latency_ms is 3, which is above the limit of 2 (register.max_latency_ms)",
        ),
    ],
)
def test_gate_limits_map50_and_latency(limits, changes, expected):
    metrics = make_metrics((0, 40), (0, 20)) | changes
    assert find_violations(RegisterParams(**limits), metrics, TARGET_RATES) == [expected]


@pytest.mark.parametrize(
    ("escapes", "false_rejects", "expected"),
    [
        ((0, 42), (0, 18), "met"),
        ((0, 10), (0, 10), "met"),
        ((0, 1), (0, 200), "unknown"),
        ((0, 100), (0, 9), "unknown"),
        ((0, 60, 30), (0, 200), "unknown"),
        ((1, 1), (0, 200), "missed"),
    ],
)
def test_too_few_independent_parts_give_an_unknown_status(escapes, false_rejects, expected):
    decision = decide_readiness(make_rates(escapes, false_rejects), EvaluateParams())
    warnings = find_unmet_targets(make_metrics(escapes, false_rejects), TARGET_RATES)
    assert decision.status == expected
    assert bool(warnings) == (expected != "met")
    for text in (decision.headline, " ".join(warnings)):
        assert ("not enough data" in text) == (expected == "unknown")
