"""Fitting the image quality check to feature vectors of accepted and of rejected conditions.

Bounds on each feature alone would accept blur with noise, whose effects cancel. A small classifier
separates such conditions, and the bounds keep it from extrapolating.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from flawline.inference.quality import FEATURE_NAMES, Bounds, Classifier

_CLEAN_ERROR_RATE = 1e-4  # the expected fraction of new clean images that one bound rejects
_OUTLIER_FRACTION = 0.001  # of the training images, which may be faulty themselves
_TAIL_FRACTION = 0.1
_MIN_TAIL_COUNT = 12
_MIN_MARGIN = 0.1  # in the logarithm of a feature
_CONDITION_QUANTILE = 0.98  # of a tolerated condition's images, which each bound accepts
_FIRST_ONE_SIDED_INDEX = FEATURE_NAMES.index("repetition")  # from here on, there is no minimum

_HIDDEN_UNITS = 24
_WEIGHT_DECAY = 3.0
_MAX_ITERATIONS = 300
_CLEAN_WEIGHT = 16  # the clean images count as at least this many conditions
_MIN_DEVIATION = 0.05  # for features that are nearly constant in a data set
_FOLD_COUNT = 3
_HELD_OUT_QUANTILE = 0.997  # of the held-out clean images' logits
_LOGIT_MARGIN = 1.0  # by which the classifier's limit exceeds that quantile
_MIN_LOGIT_LIMIT = -0.5  # a probability of 0.38 that an image shows an untolerated condition


def fit_bounds(clean: np.ndarray, tolerated: Sequence[np.ndarray]) -> Bounds:
    """Return a minimum and a maximum for each feature that accept `clean` and `tolerated`.

    Args:
        clean: The log features (images, F) of unaltered images.
        tolerated: Those of each tolerated condition.
    """

    def fit_upper_bounds(sign: int) -> np.ndarray:
        candidates = [
            _extrapolate_tail(sign * clean),
            _find_inlier_maximum(sign * clean) + _MIN_MARGIN,
            *(np.quantile(sign * rows, _CONDITION_QUANTILE, axis=0) for rows in tolerated),
        ]
        return np.max(candidates, axis=0)

    minima = np.exp(-fit_upper_bounds(-1))
    maxima = np.exp(fit_upper_bounds(1))
    minima[_FIRST_ONE_SIDED_INDEX:] = 0
    rows = np.column_stack([minima, maxima]).round(5).tolist()
    return dict(zip(FEATURE_NAMES, rows, strict=True))


def fit_classifier(
    clean: np.ndarray,
    tolerated: Sequence[np.ndarray],
    rejected: Sequence[np.ndarray],
    source_indices: np.ndarray,
) -> Classifier:
    """Return a classifier that is positive on `rejected`, and not on new clean images.

    It is the mean of one network per fold, and its limit is set on their held-out clean images.

    Args:
        clean: The log features (images, F) of unaltered images.
        tolerated: Those of each tolerated condition.
        rejected: Those of each other condition.
        source_indices: The rows of `clean` that each condition's rows were made from, cyclically.
    """
    repeat_count = math.ceil(_CLEAN_WEIGHT * len(source_indices) / len(clean))
    features = np.concatenate([*[clean] * repeat_count, *tolerated, *rejected])
    is_rejected = np.arange(len(features)) >= len(features) - sum(map(len, rejected))
    # Consecutive images tend to show one batch of parts, so the folds are contiguous.
    clean_folds = np.arange(len(clean)) * _FOLD_COUNT // len(clean)
    condition_folds = np.resize(
        clean_folds[source_indices], len(features) - repeat_count * len(clean)
    )
    folds = np.concatenate([*[clean_folds] * repeat_count, condition_folds])

    networks = []
    held_out_logits = []
    for fold in range(_FOLD_COUNT):
        networks.append(_fit_network(features[folds != fold], is_rejected[folds != fold], fold))
        held_out_logits += networks[-1].compute_logits(clean[clean_folds == fold]).tolist()
    clean_logit = np.quantile(held_out_logits, _HELD_OUT_QUANTILE, method="lower").item()
    limit = max(_MIN_LOGIT_LIMIT, clean_logit + _LOGIT_MARGIN)
    output_weights = np.hstack([network.output_weights for network in networks]) / _FOLD_COUNT
    return Classifier(
        np.hstack([network.hidden_weights for network in networks]).round(4).tolist(),
        np.hstack([network.hidden_biases for network in networks]).round(4).tolist(),
        output_weights.round(4).tolist(),
        round(np.mean([network.output_bias for network in networks]).item() - limit, 4),
    )


def _fit_network(features: np.ndarray, targets: np.ndarray, seed: int) -> Classifier:
    """Fit an MLP to standardized `features`, and fold the standardization into its weights."""
    # Imported here, because importing scikit-learn takes about a second.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean = features.mean(axis=0)
    deviation = features.std(axis=0) + _MIN_DEVIATION
    network = MLPClassifier(
        _HIDDEN_UNITS,
        solver="lbfgs",
        alpha=_WEIGHT_DECAY,
        max_iter=_MAX_ITERATIONS,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((features - mean) / deviation, targets)
    hidden_weights = network.coefs_[0] / deviation[:, None]
    return Classifier(
        hidden_weights.tolist(),
        (network.intercepts_[0] - mean @ hidden_weights).tolist(),
        network.coefs_[1][:, 0].tolist(),
        network.intercepts_[1].item(),
    )


def _extrapolate_tail(values: np.ndarray) -> np.ndarray:
    """Return the value that each column exceeds at _CLEAN_ERROR_RATE, from an exponential tail."""
    tail_count = min(len(values) // 2, max(_MIN_TAIL_COUNT, int(_TAIL_FRACTION * len(values))))
    tail_start, *tail = np.sort(values, axis=0)[-tail_count - 1 :]
    if not tail:
        return tail_start
    decay_length = np.median(tail - tail_start, axis=0) / math.log(2)
    return tail_start + decay_length * math.log(tail_count / len(values) / _CLEAN_ERROR_RATE)


def _find_inlier_maximum(values: np.ndarray) -> np.ndarray:
    """Return the maximum of each column, without its highest _OUTLIER_FRACTION of the values."""
    return np.sort(values, axis=0)[-1 - int(_OUTLIER_FRACTION * len(values))]
