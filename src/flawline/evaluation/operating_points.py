"""Alternative thresholds that a user can choose from, with their error rates on validation."""

import numpy as np
from pydantic import BaseModel

from flawline.config.params import EvaluateParams
from flawline.evaluation.thresholds import (
    MIN_THRESHOLD,
    center_in_gap,
    find_highest_threshold,
    find_lowest_threshold,
)
from flawline.evaluation.verdicts import PartScores
from flawline.utils.console import format_percent


class OperatingPoint(BaseModel):
    """A threshold's purpose, the `--set` argument that selects it, and its validation rates."""

    goal: str
    setting: str
    escape_rate: float
    false_reject_rate: float


class TradeOff(BaseModel):
    """The choice between escapes and false rejects on validation.

    Attributes:
        meets_both_targets: Whether any threshold does.
        points: The bundle's operating point, followed by the alternatives.
    """

    meets_both_targets: bool
    points: list[OperatingPoint]

    def format_lines(self) -> list[str]:
        """Return a heading and a line for each operating point, for the terminal."""
        heading = "The operating points on validation are:"
        if not self.meets_both_targets:
            heading = f"No threshold meets both targets on validation. {heading}"
        return [
            heading,
            *(
                f"  {format_percent(point.escape_rate):>6} escapes, "
                f"{format_percent(point.false_reject_rate):>6} false rejects: "
                f"{point.goal} ({point.setting})"
                for point in self.points
            ),
        ]


def list_operating_points(
    params: EvaluateParams, part_scores: PartScores, bundle_thresholds: np.ndarray
) -> TradeOff | None:
    """Return the operating point of `bundle_thresholds` (C,), and up to four alternatives.

    Returns None unless `part_scores` has both good and defective parts.
    """
    is_defective = part_scores.is_defective
    if is_defective.all() or not is_defective.any():
        return None
    scores = part_scores.scores.max(axis=1)
    defective_scores = scores[is_defective]
    good_scores = scores[~is_defective]

    def create_point(goal: str, setting: str, thresholds: np.ndarray) -> OperatingPoint:
        is_stopped = part_scores.apply_thresholds(thresholds).is_stopped
        return OperatingPoint(
            goal=goal,
            setting=setting,
            escape_rate=1 - is_stopped[is_defective].mean(),
            false_reject_rate=is_stopped[~is_defective].mean(),
        )

    detected_scores = defective_scores[defective_scores >= MIN_THRESHOLD]
    min_threshold = find_lowest_threshold(good_scores, params.target_false_reject_rate)
    max_threshold = find_highest_threshold(defective_scores, params.target_escape_rate)
    max_good_score = good_scores[good_scores < 1].max(initial=0)  # no threshold passes a score of 1
    # For each goal, the lowest score of a defective part that its threshold still stops.
    score_by_goal = {
        "fewest escapes": detected_scores.min(initial=1),
        "meets the escape target": max_threshold,
        "meets the false-reject target": (
            detected_scores[detected_scores >= min_threshold].min(initial=1)
        ),
        "fewest false rejects": detected_scores[detected_scores > max_good_score].min(initial=1),
    }
    points = [create_point("used by this model", "current params", bundle_thresholds)]
    for goal, score in score_by_goal.items():
        if score >= MIN_THRESHOLD:
            # Rounded as it is printed, so that the rates are those that the setting gives.
            threshold = float(f"{center_in_gap(float(score), scores):.4g}")
            setting = f"evaluate.threshold={threshold:g}"
            points.append(create_point(goal, setting, np.full_like(bundle_thresholds, threshold)))
    return TradeOff(meets_both_targets=min_threshold <= max_threshold, points=points)
