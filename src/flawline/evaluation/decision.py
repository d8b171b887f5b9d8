"""The readiness decision: a model's test error rates compared with their targets."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, Field

from flawline.config.params import EvaluateParams
from flawline.evaluation.intervals import Rate, compute_required_sample_size
from flawline.utils.console import format_percent

ReadinessStatus = Literal["missed", "unknown", "met", "proven"]  # from worst to best

# Below this count, one part moves an estimate by over 10 points, and an error-free test still
# allows a true rate of over 25% at 95% confidence.
MIN_INDEPENDENT_PARTS = 10

_HEADLINES: dict[ReadinessStatus, str] = {
    "missed": "Not ready for production: an error rate is above its target.",
    "unknown": "Readiness is unknown: there is not enough data to estimate an error rate.",
    "met": "Both targets are met, but on too few parts to confirm them at 95% confidence.",
    "proven": "Ready for production: both targets are met at 95% confidence.",
}


class Decision(BaseModel, serialize_by_alias=True):
    """The worse status of the two error rates, a sentence on it, and a paragraph on each rate."""

    status: ReadinessStatus = Field(serialization_alias="standing")
    headline: str
    reasons: list[str]


@dataclass(frozen=True)
class _ErrorKind:
    """The words for one kind of error in the decision's reasons."""

    title: str
    part_kind: str
    outcome: str


@dataclass(frozen=True)
class _Assessment:
    """The status of one error rate, and its explanation."""

    status: ReadinessStatus
    reason: str


_ESCAPES = _ErrorKind("Escapes", part_kind="defective", outcome="passed")
_FALSE_REJECTS = _ErrorKind("False rejects", part_kind="good", outcome="were rejected")


def decide_readiness(rates: dict[str, Rate], params: EvaluateParams) -> Decision:
    """Compare `escape_rate` and `false_reject_rate` in `rates` with their targets in `params`."""
    assessments = [
        _assess_rate(rates[name], target, kind, counts_parts=params.verdict_unit == "part")
        for name, target, kind in (
            ("escape_rate", params.target_escape_rate, _ESCAPES),
            ("false_reject_rate", params.target_false_reject_rate, _FALSE_REJECTS),
        )
    ]
    statuses = [assessment.status for assessment in assessments]
    status = min(statuses, key=get_args(ReadinessStatus).index)
    reasons = [assessment.reason for assessment in assessments]
    return Decision(status=status, headline=_HEADLINES[status], reasons=reasons)


def _assess_rate(rate: Rate, target: float, kind: _ErrorKind, counts_parts: bool) -> _Assessment:
    if rate.value is None or rate.upper_bound is None:
        return _Assessment(
            "unknown",
            f"{kind.title}: the rate cannot be measured, because the test split has no "
            f"{kind.part_kind} parts. Add images of {kind.part_kind} parts.",
        )
    population = f"{kind.part_kind} parts" if counts_parts else f"images of {kind.part_kind} parts"
    reason = (
        f"{kind.title}: {rate.event_count} of {rate.image_count} {population} "
        f"{kind.outcome}. The rate is {format_percent(rate.value)}, and the target is at most "
        f"{format_percent(target)}."
    )
    part_count = round(rate.effective_sample_size)
    if part_count < rate.image_count:
        noun = "part" if part_count == 1 else "parts"
        cause = (
            "parts have near-duplicate images"
            if counts_parts
            else "images show the same part or the same defect"
        )
        reason += f" Some of the {cause}, so they count as {part_count} independent {noun}."
    if rate.value > target:
        return _Assessment("missed", reason)
    if part_count < MIN_INDEPENDENT_PARTS:
        reason += (
            f" That is not enough data: an estimate needs {MIN_INDEPENDENT_PARTS} independent "
            f"{kind.part_kind} parts in the test split. Add images of more parts."
        )
        return _Assessment("unknown", reason)
    reason += f" At 95% confidence, the true rate is at most {format_percent(rate.upper_bound)}."
    if rate.upper_bound <= target:
        return _Assessment("proven", reason)
    return _Assessment("met", reason + _format_required_parts(rate.value, target, kind))


def _format_required_parts(observed_rate: float, target: float, kind: _ErrorKind) -> str:
    """Return a sentence on the sample size that would confirm `target`, or "" if none would."""
    error_free_count = compute_required_sample_size(target)
    if error_free_count is None:
        return ""
    sentence = (
        f" Confirming the target requires {error_free_count} independent {kind.part_kind} parts "
        "with no errors"
    )
    if observed_rate > 0 and (part_count := compute_required_sample_size(target, observed_rate)):
        return f"{sentence}, or {part_count} at the measured rate."
    return f"{sentence}."
