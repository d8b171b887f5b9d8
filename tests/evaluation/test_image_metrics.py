"""Image AUROC and image AP."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from support.structures import make_prediction, make_target

from flawline.evaluation.average_precision import evaluate_detections
from flawline.evaluation.image_metrics import compute_image_metrics


@pytest.mark.parametrize("decimal_count", [0, 1, 6])  # fewer decimals give more ties
def test_metrics_match_scikit_learn(decimal_count):
    rng = np.random.default_rng(decimal_count)
    is_defective = rng.random(200) < 0.2
    scores = (0.7 * rng.random(200) + 0.3 * is_defective).round(decimal_count)
    metrics = compute_image_metrics(scores, is_defective)
    assert metrics.auroc == pytest.approx(roc_auc_score(is_defective, scores))
    assert metrics.average_precision == pytest.approx(average_precision_score(is_defective, scores))


@pytest.mark.parametrize("is_defective", [[], [True, True], [False, False]])
def test_metrics_need_both_kinds_of_image(is_defective):
    assert compute_image_metrics(np.ones(len(is_defective)), np.array(is_defective)) is None


def test_map_is_zero_without_labelled_boxes():
    metrics = evaluate_detections([make_target()], [make_prediction((0, 0, 4, 4, 0, 0.5))], ["a"])
    assert (metrics.map50, metrics.map50_95, metrics.precision) == (0, 0, {})
