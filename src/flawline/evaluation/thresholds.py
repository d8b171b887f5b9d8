"""Selecting the score at which a defect fails a part, on the validation split."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from flawline.config.params import EvaluateParams
from flawline.evaluation.average_precision import DetectionMetrics
from flawline.evaluation.intervals import compute_effective_sample_size, compute_upper_bound
from flawline.evaluation.training_mode import SUPERVISED
from flawline.evaluation.verdicts import PartScores
from flawline.utils.console import format_percent

MIN_THRESHOLD = 0.01

_FALLBACK_THRESHOLD = 0.5  # if no detection is a true positive
# A defect that more than this fraction of the good parts outscore is not separable from them.
_MAX_OVERLAP = 0.1
_LOGIT_SCALE = 0.3  # of the logistic kernel that models the scores of new, similar parts
_ESCAPE_WEIGHT = 2.0  # validation also selected the model, so new defects tend to score lower
_GRID_POINT_COUNT = 200
_MIN_DEFECTIVE_PARTS = 20  # fewer have no 5% quantile of their scores
_MIN_EXTRAPOLATED_RATE = 0.001  # replaces a false-reject target of 0, which no threshold can ensure


@dataclass(frozen=True)
class ThresholdSelection:
    """The selected thresholds.

    Attributes:
        threshold: The threshold of every class that is not in `class_thresholds`.
        class_thresholds: Separate thresholds, by class name.
        basis: How they were selected, as a phrase that completes "The threshold was".
    """

    threshold: float
    class_thresholds: dict[str, float]
    basis: str


def select_thresholds(
    params: EvaluateParams,
    part_scores: PartScores,
    box_metrics: DetectionMetrics,
    classes: list[str],
    training_mode: str = SUPERVISED,
) -> ThresholdSelection:
    """Return the thresholds that `params` ask for, from the validation results.

    `box_metrics` is used only if `part_scores` has no good parts. The false-reject target alone
    decides if it has no defective parts or, unless `training_mode` is supervised, too few.
    """
    if params.threshold is not None:
        return ThresholdSelection(params.threshold, {}, "set by evaluate.threshold")
    if reason := _explain_missing_defects(part_scores, training_mode):
        return _select_from_good_parts(params, part_scores, reason)

    class_thresholds = {}
    for label, name in enumerate(classes):
        is_requested = params.by_class or name in params.class_escape_rates
        if is_requested and part_scores.failing_classes[:, label].any():
            target = params.class_escape_rates.get(name, params.target_escape_rate)
            class_thresholds[name] = _select_threshold(
                params, part_scores, box_metrics, [label], target
            )
    all_labels = list(range(len(classes)))
    threshold = _select_threshold(
        params, part_scores, box_metrics, all_labels, params.target_escape_rate
    )
    basis = _format_basis(params, part_scores.is_defective)
    return ThresholdSelection(threshold, class_thresholds, basis)


def _explain_missing_defects(part_scores: PartScores, training_mode: str) -> str | None:
    """Return why the defective parts cannot select the threshold, or None if they can or must."""
    is_defective = part_scores.is_defective
    if not is_defective.any():
        return "validation has no defective parts"
    if training_mode == SUPERVISED or is_defective.all():
        return None
    part_count = round(compute_effective_sample_size(part_scores.correlated_groups[is_defective]))
    if part_count >= _MIN_DEFECTIVE_PARTS:
        return None
    return (
        f"the escape target needs {_MIN_DEFECTIVE_PARTS} independent defective parts in "
        f"validation, which has {part_count}"
    )


def _select_from_good_parts(
    params: EvaluateParams, part_scores: PartScores, reason: str
) -> ThresholdSelection:
    """Return one threshold for all classes, since separate ones would each use up the target."""
    is_good = ~part_scores.is_defective
    target = params.target_false_reject_rate
    threshold = select_threshold_at_false_reject_rate(
        part_scores.scores[is_good].max(axis=1), part_scores.correlated_groups[is_good], target
    )
    basis = (
        f"selected on validation for the target of {format_percent(target)} false rejects alone, "
        f"because {reason}"
    )
    keys = ("by_class", "class_escape_rates", "escape_cost")
    if unused_keys := [f"evaluate.{key}" for key in keys if getattr(params, key)]:
        basis += f" (not applied: {', '.join(unused_keys)})"
    return ThresholdSelection(threshold, {}, basis)


def _select_threshold(
    params: EvaluateParams,
    part_scores: PartScores,
    box_metrics: DetectionMetrics,
    labels: list[int],
    target_escape_rate: float,
) -> float:
    """Return one threshold for the classes `labels`, from their parts and the good parts."""
    is_defective = part_scores.is_defective
    has_defect = part_scores.failing_classes[:, labels].any(axis=1)
    scores = part_scores.scores[:, labels].max(axis=1)
    defective_scores = scores[has_defect]
    defective_groups = part_scores.correlated_groups[has_defect]
    good_scores = scores[~is_defective]

    if is_defective.all():
        is_in_classes = np.isin(box_metrics.labels, labels)
        f1_threshold = select_max_f1_threshold(
            box_metrics.scores[is_in_classes],
            box_metrics.is_true_positive[is_in_classes],
            int(box_metrics.target_counts[:, labels].sum()),
        )
        recall_threshold = select_threshold_at_recall(
            defective_scores, defective_groups, target_escape_rate
        )
        return min(
            f1_threshold, _skip_inseparable(recall_threshold, defective_scores, MIN_THRESHOLD)
        )
    if params.escape_cost:
        defective_fraction = params.defective_share or float(is_defective.mean())
        # Validation has more defective parts than production, so they are reweighted to its odds.
        production_odds = defective_fraction / (1 - defective_fraction)
        weight = production_odds * len(good_scores) / is_defective.sum()
        return select_min_cost_threshold(defective_scores, good_scores, params.escape_cost * weight)
    return select_for_targets(
        defective_scores,
        defective_groups,
        good_scores,
        target_escape_rate,
        params.target_false_reject_rate,
    )


def _format_basis(params: EvaluateParams, is_defective: np.ndarray) -> str:
    """Return `ThresholdSelection.basis` for the case that `_select_threshold` applies."""
    escape_target = format_percent(params.target_escape_rate)
    if is_defective.all():
        return (
            "selected for the best box-level F1, because validation has no good parts, "
            f"and lowered if necessary to keep escapes within {escape_target}"
        )
    if params.escape_cost:
        return (
            "selected for the lowest cost on validation, where one escape costs as much as "
            f"{params.escape_cost:g} false rejects"
        )
    return (
        f"selected on validation for the targets of {escape_target} escapes and "
        f"{format_percent(params.target_false_reject_rate)} false rejects"
    )


def select_for_targets(
    defective_scores: np.ndarray,
    defective_groups: np.ndarray,
    good_scores: np.ndarray,
    target_escape_rate: float,
    target_false_reject_rate: float,
) -> float:
    """Return a threshold that meets both targets, if any does.

    Otherwise the escape target has priority, but only for the defects that are separable from the
    good parts. Within the acceptable range, the threshold minimizes a smoothed, weighted sum of
    the two error rates. `defective_groups` has the correlated group of each defective score.
    """
    false_reject_limit = find_lowest_threshold(good_scores, target_false_reject_rate)
    separability_limit = min(false_reject_limit, find_lowest_threshold(good_scores, _MAX_OVERLAP))
    separable_scores = defective_scores[defective_scores >= separability_limit]
    if not len(separable_scores):
        return max(false_reject_limit, min(1, float(good_scores.max()) + MIN_THRESHOLD))

    high = select_threshold_at_recall(defective_scores, defective_groups, target_escape_rate)
    if high < false_reject_limit:  # require only the point estimate to meet the escape target
        escape_limit = find_highest_threshold(defective_scores, target_escape_rate)
        high = _skip_inseparable(escape_limit, defective_scores, separability_limit)
    low = false_reject_limit if high >= false_reject_limit else separability_limit

    grid = np.linspace(_convert_to_logits(low), _convert_to_logits(high), _GRID_POINT_COUNT)
    escape_probabilities = expit(
        (grid[:, None] - _convert_to_logits(separable_scores)) / _LOGIT_SCALE
    )
    reject_probabilities = expit((_convert_to_logits(good_scores) - grid[:, None]) / _LOGIT_SCALE)
    escape_rates = escape_probabilities.sum(axis=1) / len(defective_scores)
    costs = _ESCAPE_WEIGHT * escape_rates + reject_probabilities.mean(axis=1)
    return float(np.clip(expit(grid[costs.argmin()]), low, high))


def _convert_to_logits(scores: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(scores, 1e-4, 1 - 1e-4))


def _skip_inseparable(threshold: float, defective_scores: np.ndarray, min_score: float) -> float:
    """Return the lowest defective score that reaches `threshold` and `min_score`, or else 1."""
    return float(defective_scores[defective_scores >= max(threshold, min_score)].min(initial=1))


def _count_allowed_errors(max_rate: float, part_count: int) -> int:
    return math.floor(max_rate * part_count + 1e-9)  # the product may be just below an integer


def find_lowest_threshold(good_scores: np.ndarray, max_false_reject_rate: float) -> float:
    """Return the lowest threshold that fails at most this fraction of the `good_scores`."""
    allowed_count = _count_allowed_errors(max_false_reject_rate, len(good_scores))
    max_passing_score = np.sort(np.append(good_scores, 0))[-1 - allowed_count]
    return float(np.clip(max_passing_score + 1e-6, MIN_THRESHOLD, 1))


def find_highest_threshold(defective_scores: np.ndarray, max_escape_rate: float) -> float:
    """Return the highest threshold that passes at most this fraction of the `defective_scores`."""
    allowed_count = _count_allowed_errors(max_escape_rate, len(defective_scores))
    return float(np.sort(defective_scores)[allowed_count])


def select_threshold_at_recall(
    defective_scores: np.ndarray, defective_groups: np.ndarray, target_escape_rate: float
) -> float:
    """Return the highest threshold that meets `target_escape_rate` at 95% confidence.

    If `defective_groups`, the correlated group of each score, has too few groups for that, return
    the highest threshold whose point estimate meets it.
    """
    image_count = len(defective_scores)
    sample_size = compute_effective_sample_size(defective_groups)
    for escape_count in range(_count_allowed_errors(target_escape_rate, image_count), -1, -1):
        if compute_upper_bound(escape_count / image_count, sample_size) <= target_escape_rate:
            return float(np.sort(defective_scores)[escape_count])
    return find_highest_threshold(defective_scores, target_escape_rate)


def select_threshold_at_false_reject_rate(
    good_scores: np.ndarray, good_groups: np.ndarray, target_false_reject_rate: float
) -> float:
    """Return the lowest threshold that meets `target_false_reject_rate` at 95% confidence.

    If `good_groups`, the correlated group of each score, has too few groups for that, the threshold
    is above every score. A new good part exceeds the highest of n scores with a probability of
    1 / (n + 1). If that is above the target too, the threshold is raised along an exponential tail
    whose scale is the standard deviation of the scores' logits.
    """
    part_count = len(good_scores)
    sample_size = compute_effective_sample_size(good_groups)
    for reject_count in range(_count_allowed_errors(target_false_reject_rate, part_count), -1, -1):
        if compute_upper_bound(reject_count / part_count, sample_size) <= target_false_reject_rate:
            return find_lowest_threshold(good_scores, reject_count / part_count)
    logits = _convert_to_logits(good_scores.astype(np.float64))
    tail_scale = max(_LOGIT_SCALE, float(logits.std(ddof=1)) if part_count > 1 else 0)
    excess_ratio = 1 / ((sample_size + 1) * max(target_false_reject_rate, _MIN_EXTRAPOLATED_RATE))
    margin = tail_scale * max(0, math.log(excess_ratio))
    return max(float(expit(logits.max() + margin)), find_lowest_threshold(good_scores, 0))


def center_in_gap(threshold: float, scores: np.ndarray) -> float:
    """Return the midpoint between `threshold` and the next lower of `scores`."""
    next_lower_score = float(scores[scores < threshold].max(initial=0))
    return max((threshold + next_lower_score) / 2, MIN_THRESHOLD)


def select_min_cost_threshold(
    defective_scores: np.ndarray, good_scores: np.ndarray, escape_cost: float
) -> float:
    """Return the threshold with the lowest total cost, where a false reject costs 1."""
    candidates = np.unique(np.append(defective_scores, 1).clip(min=MIN_THRESHOLD))
    escape_counts = np.searchsorted(np.sort(defective_scores), candidates)
    false_reject_counts = len(good_scores) - np.searchsorted(np.sort(good_scores), candidates)
    threshold = candidates[np.argmin(escape_cost * escape_counts + false_reject_counts)]
    return center_in_gap(float(threshold), good_scores)


def select_max_f1_threshold(
    scores: np.ndarray, is_true_positive: np.ndarray, target_count: int
) -> float:
    """Return the threshold on detection `scores` (D,) with the highest box-level F1.

    `target_count` is the number of ground-truth boxes. Without a true positive, F1 is 0 at every
    threshold, and the result is 0.5.
    """
    if not is_true_positive.any():
        return _FALLBACK_THRESHOLD
    order = np.argsort(-scores, kind="stable")
    detection_counts = np.arange(1, len(order) + 1)
    f1 = 2 * is_true_positive[order].cumsum() / (detection_counts + target_count)
    return center_in_gap(float(scores[order][f1.argmax()]), scores)
