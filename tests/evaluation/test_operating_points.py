"""The alternative thresholds that the report and the terminal list."""

import numpy as np
import pytest
from support.evaluation import compute_error_rates, make_part_scores

from flawline.config.params import EvaluateParams
from flawline.evaluation.operating_points import list_operating_points
from flawline.evaluation.thresholds import select_thresholds


def test_each_operating_point_names_the_setting_that_reproduces_it():
    part_scores = make_part_scores([0, 0.1, 0.3] + [0.8] * 17, [0.05] * 60 + [0.2] * 36 + [0.5] * 4)

    def select_threshold(**settings):
        return select_thresholds(EvaluateParams(**settings), part_scores, None, ["a"]).threshold

    trade_off = list_operating_points(EvaluateParams(), part_scores, np.array([select_threshold()]))
    rates = {point.goal: (point.escape_rate, point.false_reject_rate) for point in trade_off.points}
    assert rates == {
        "used by this model": pytest.approx((0.1, 0.04)),
        "fewest escapes": pytest.approx((0.05, 0.4)),
        "meets the escape target": pytest.approx((0.05, 0.4)),
        "meets the false-reject target": pytest.approx((0.1, 0.04)),
        "fewest false rejects": pytest.approx((0.15, 0)),
    }
    assert trade_off.format_lines()[0].startswith("No threshold meets both targets")
    for point in trade_off.points[1:]:
        value = float(point.setting.removeprefix("evaluate.threshold="))
        threshold = select_threshold(threshold=value)
        assert compute_error_rates(part_scores, threshold) == pytest.approx(rates[point.goal])
