"""The test metrics under the names that `metrics.json`, MLflow and the gate use."""

import numpy as np

from flawline.evaluation.average_precision import DetectionMetrics
from flawline.evaluation.bootstrap import bootstrap_map50
from flawline.evaluation.image_metrics import ImageMetrics
from flawline.evaluation.intervals import ALPHA, Rate

Metrics = dict[str, float | None]  # None if the split has no images to compute the metric on

_PART_KINDS = {"escape_rate": "defective", "false_reject_rate": "good"}  # each rate's population


def convert_rates_to_metrics(rates: dict[str, Rate]) -> Metrics:
    """Return each rate with its interval, and the error rates' upper bounds and sample sizes."""
    metrics: Metrics = {}
    for name, rate in rates.items():
        metrics |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
    for name, part_kind in _PART_KINDS.items():
        metrics[f"{name}_bound"] = rates[name].upper_bound
        metrics[f"independent_{part_kind}_parts"] = round(rates[name].effective_sample_size, 1)
    return metrics


def convert_image_metrics(image_metrics: ImageMetrics | None) -> Metrics:
    """Return `image_auroc` and `image_ap`, which are unknown for None."""
    return {
        "image_auroc": image_metrics.auroc if image_metrics else None,
        "image_ap": image_metrics.average_precision if image_metrics else None,
    }


def compute_box_metrics(
    box_metrics: DetectionMetrics | None, correlated_groups: np.ndarray
) -> Metrics:
    """Return mAP50 with its bootstrap interval and its one-sided lower bound, and mAP50-95.

    All are unknown without `box_metrics`.
    """
    if box_metrics is None:
        return dict.fromkeys(("map50", "map50_low", "map50_high", "map50_bound", "map50_95"))
    resampled_map50 = bootstrap_map50(box_metrics, correlated_groups)
    quantiles = [ALPHA / 2, ALPHA, 1 - ALPHA / 2]
    low, lower_bound, high = np.nanquantile(resampled_map50, quantiles).tolist()
    return {
        "map50": box_metrics.map50,
        "map50_low": low,
        "map50_high": high,
        "map50_bound": lower_bound,
        "map50_95": box_metrics.map50_95,
    }
