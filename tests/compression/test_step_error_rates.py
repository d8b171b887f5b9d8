"""The limits on the error rates of a compression step."""

import pytest

from flawline.compression.steps import CompressionStep


def make_step(escape_rate, false_reject_rate):
    """Return a step with these validation rates, and constant values for its other metrics."""
    other_metrics = ["megabytes", "mflops", "latency_ms", "val_map50", "val_map50_95"]
    return CompressionStep(
        name="step",
        val_escape_rate=escape_rate,
        val_false_reject_rate=false_reject_rate,
        **dict.fromkeys(other_metrics, 0.9),
    )


@pytest.mark.parametrize(
    ("baseline_rates", "rates", "tolerance", "expected"),
    [
        ((0, 0.02), (0, 0.025), 0.01, True),
        ((0, 0.02), (0.03, 0), 0.01, False),
        ((0, 0.02), (0.03, 0), 0.05, False),
        ((0, 0.02), (0, 0.04), 0.01, False),
        ((0.02, None), (0.04, None), 0.01, True),
        ((0.02, None), (0.07, None), 0.01, False),
    ],
)
def test_step_is_accepted_only_within_the_baselines_error_rates(
    baseline_rates, rates, tolerance, expected
):
    assert make_step(*rates).matches_baseline(make_step(*baseline_rates), tolerance) == expected
