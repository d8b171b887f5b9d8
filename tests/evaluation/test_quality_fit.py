"""Fitting the bounds of the image quality check."""

import numpy as np

from flawline.evaluation.quality_fit import fit_bounds
from flawline.inference.quality import FEATURE_NAMES


def test_bounds_accept_new_clean_images_and_ignore_a_training_outlier():
    shape = 2, 2000, len(FEATURE_NAMES)
    training_features, new_features = np.random.default_rng(0).normal(0, 0.2, shape)
    training_features[0] = 5
    minima, maxima = np.transpose(list(fit_bounds(training_features, []).values()))
    is_outside = (np.exp(new_features) < minima) | (np.exp(new_features) > maxima)
    assert is_outside.any(axis=1).mean() < 0.003
    assert maxima.max() < np.exp(6 * 0.2)
