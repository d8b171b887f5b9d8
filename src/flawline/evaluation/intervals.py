"""Rates with confidence intervals that count each correlated group of images as one observation."""

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import betaincinv

ALPHA = 0.05  # 1 - confidence


class Rate(BaseModel, serialize_by_alias=True):
    """A fraction of images or of parts, with its confidence limits. `Rate()` is unknown.

    Attributes:
        event_count: The numerator.
        image_count: The denominator.
        effective_sample_size: The number of independent parts that the images are equivalent to.
        value: The point estimate.
        low: The lower end of the two-sided 95% confidence interval.
        high: Its upper end.
        upper_bound: The one-sided 95% upper confidence bound.
    """

    event_count: int = Field(default=0, serialization_alias="count")
    image_count: int = Field(default=0, serialization_alias="total")
    effective_sample_size: float = Field(default=0, serialization_alias="parts")
    value: float | None = None
    low: float | None = None
    high: float | None = None
    upper_bound: float | None = Field(default=None, serialization_alias="bound")


def estimate_rate(events: np.ndarray, correlated_groups: np.ndarray) -> Rate:
    """Return the rate of the boolean `events` (N,), with exact Clopper-Pearson limits.

    The limits use the effective sample size of `correlated_groups` (N,).
    """
    if not len(events):
        return Rate()
    value = float(events.mean())
    sample_size = compute_effective_sample_size(correlated_groups)
    return Rate(
        event_count=int(events.sum()),
        image_count=len(events),
        effective_sample_size=sample_size,
        value=value,
        low=1 - compute_upper_bound(1 - value, sample_size, ALPHA / 2),
        high=compute_upper_bound(value, sample_size, ALPHA / 2),
        upper_bound=compute_upper_bound(value, sample_size),
    )


def compute_effective_sample_size(correlated_groups: np.ndarray) -> float:
    """Return Kish's effective sample size, assuming that the images of a group always agree.

    It is the number of groups if all have the same size, and is smaller otherwise.
    """
    _, group_sizes = np.unique(correlated_groups, return_counts=True)
    return float(group_sizes.sum() ** 2 / (group_sizes**2).sum())


def compute_upper_bound(observed_rate: float, sample_size: float, alpha: float = ALPHA) -> float:
    """Return the one-sided Clopper-Pearson upper bound on a rate, at confidence 1 - `alpha`."""
    if observed_rate >= 1:
        return 1
    event_count = observed_rate * sample_size
    return float(betaincinv(event_count + 1, (1 - observed_rate) * sample_size, 1 - alpha))


def compute_required_sample_size(target: float, observed_rate: float = 0) -> int | None:
    """Return the smallest sample size at which `observed_rate` has an upper bound within `target`.

    Returns None if `observed_rate` is not below `target`, since no sample size is then enough.
    """
    if observed_rate >= target:
        return None
    low, high = 0, 1  # once bracketed, `low` is too small and `high` is sufficient
    while compute_upper_bound(observed_rate, high) > target:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        if compute_upper_bound(observed_rate, middle) <= target:
            high = middle
        else:
            low = middle
    return high
