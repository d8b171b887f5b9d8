"""Image-level metrics without a threshold: how well scores rank defective above good images."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ImageMetrics:
    """The areas under the ROC curve and the precision-recall curve, with defective as positive."""

    auroc: float
    average_precision: float


def compute_image_metrics(scores: np.ndarray, is_defective: np.ndarray) -> ImageMetrics | None:
    """Return the metrics of `scores` (N,), or None unless `is_defective` (N,) has both values.

    Tied scores share a threshold, and precision is not interpolated, as in scikit-learn.
    """
    is_defective = np.asarray(is_defective, bool)
    if is_defective.all() or not is_defective.any():
        return None
    _, ranks = np.unique(-np.asarray(scores), return_inverse=True)  # 0 for the highest score
    defective_counts = np.bincount(ranks, is_defective)
    good_counts = np.bincount(ranks, ~is_defective)
    true_positives, false_positives = defective_counts.cumsum(), good_counts.cumsum()
    ordered_pair_count = good_counts @ (true_positives - defective_counts / 2)  # a tie counts half
    precisions = true_positives / (true_positives + false_positives)
    return ImageMetrics(
        auroc=float(ordered_pair_count / (true_positives[-1] * false_positives[-1])),
        average_precision=float((defective_counts * precisions).sum() / true_positives[-1]),
    )
