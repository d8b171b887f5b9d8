"""A bootstrap over correlated groups, for the metrics that have no exact confidence interval."""

from collections.abc import Iterator

import numpy as np

from flawline.evaluation.average_precision import DetectionMetrics

_RESAMPLE_COUNT = 1000
_BATCH_SIZE = 50  # resamples
_RECALLS = np.linspace(0, 1, 101)


def sample_group_weights(correlated_groups: np.ndarray) -> Iterator[np.ndarray]:
    """Resample whole groups with replacement, and yield each image's multiplicity in batches.

    `correlated_groups` is (N,), and each batch is (resamples, N). The seed is fixed, so that two
    models are compared on the same resamples.
    """
    group_ids, group_indices = np.unique(correlated_groups, return_inverse=True)
    group_count = len(group_ids)
    probabilities = np.full(group_count, 1 / group_count)
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLE_COUNT // _BATCH_SIZE):
        yield rng.multinomial(group_count, probabilities, _BATCH_SIZE)[:, group_indices]


def bootstrap_rate(
    events: np.ndarray, population: np.ndarray, correlated_groups: np.ndarray
) -> np.ndarray:
    """Return the fraction of the `population` with `events` in each resample.

    Both are boolean masks (N,). A resample without any image of the `population` gives NaN.
    """
    with np.errstate(invalid="ignore"):
        return np.concatenate(
            [
                weights @ (events & population) / (weights @ population)
                for weights in sample_group_weights(correlated_groups)
            ]
        )


def bootstrap_map50(metrics: DetectionMetrics, correlated_groups: np.ndarray) -> np.ndarray:
    """Return the mAP50 of each resample, or NaN for one without any ground-truth box."""
    batches = sample_group_weights(correlated_groups)
    return np.concatenate([compute_weighted_map50(metrics, weights) for weights in batches])


def compute_weighted_map50(metrics: DetectionMetrics, weights: np.ndarray) -> np.ndarray:
    """Return the mAP50 (R,) that pycocotools gives if images repeat `weights` (R, N) times."""
    target_counts = weights @ metrics.target_counts  # (R, C)
    average_precisions = np.zeros(target_counts.shape)
    for label in np.unique(metrics.labels[metrics.is_true_positive]):
        rows = np.flatnonzero(metrics.labels == label)
        rows = rows[np.argsort(-metrics.scores[rows], kind="stable")]
        # Precision peaks at true positives, so the curve needs no other points.
        ranks = np.flatnonzero(metrics.is_true_positive[rows])
        detection_weights = weights[:, metrics.image_indices[rows[: ranks[-1] + 1]]]
        true_positive_counts = detection_weights[:, ranks].cumsum(axis=1)
        detection_counts = detection_weights.cumsum(axis=1)[:, ranks]
        precisions = true_positive_counts / detection_counts.clip(min=1)
        envelopes = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
        for resample in np.flatnonzero(target_counts[:, label]):
            recalls = true_positive_counts[resample] / target_counts[resample, label]
            envelope = np.append(envelopes[resample], 0)  # 0 beyond the highest recall
            point_indices = np.searchsorted(recalls, _RECALLS)
            average_precisions[resample, label] = envelope[point_indices].mean()
    with np.errstate(invalid="ignore"):
        return average_precisions.sum(axis=1) / (target_counts > 0).sum(axis=1)
