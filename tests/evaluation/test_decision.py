"""The readiness decision and its reasons."""

import re

import pytest
from support.evaluation import make_rate

from flawline.config.params import EvaluateParams
from flawline.evaluation.decision import decide_readiness
from flawline.evaluation.intervals import Rate


@pytest.mark.parametrize(
    ("escape_rate", "false_reject_rate", "expected_status", "expected_pattern"),
    [
        (make_rate(0, 59), make_rate(1, 200), "proven", "the true rate is at most 5.0%"),
        (
            make_rate(0, 60, images_per_part=30),
            make_rate(1, 200),
            "unknown",
            "count as 2 independent parts.*not enough data",
        ),
        (
            make_rate(0, 60, images_per_part=3),
            make_rate(1, 200),
            "met",
            r"count as 20 independent parts.*requires 59 independent .* with no errors\.",
        ),
        (make_rate(1, 50), make_rate(1, 200), "met", r"no errors, or \d+ at the measured rate"),
        (make_rate(0, 59), Rate(), "unknown", "no good parts"),
        (make_rate(6, 100), Rate(), "missed", "is 6.0%, and the target is at most 5.0%"),
    ],
)
def test_decision_has_the_worse_status_and_explains_it(
    escape_rate, false_reject_rate, expected_status, expected_pattern
):
    rates = {"escape_rate": escape_rate, "false_reject_rate": false_reject_rate}
    decision = decide_readiness(rates, EvaluateParams())
    assert decision.status == expected_status
    assert re.search(expected_pattern, " ".join(decision.reasons))
