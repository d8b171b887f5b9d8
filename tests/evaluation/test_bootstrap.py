"""The bootstrap of mAP50."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.evaluation import make_random_candidates
from support.structures import make_target

from flawline.evaluation.average_precision import evaluate_detections
from flawline.evaluation.bootstrap import compute_weighted_map50
from flawline.postprocess.nms import select_detections


@given(st.integers(0, 2**32 - 1))
def test_weighted_map50_matches_pycocotools_on_repeated_images(seed):
    rng = np.random.default_rng(seed)
    classes = ["a", "b"]
    targets = []
    predictions = []
    for boxes, scores in map(make_random_candidates, range(seed, seed + 5)):
        targets.append(make_target(*boxes[:3], labels=rng.integers(0, 2, 3)))
        predictions.append(select_detections(boxes[:9], scores[:9], (100, 100)))
    weights = rng.multinomial(5, [0.2] * 5)
    indices = np.repeat(range(5), weights)
    expected = evaluate_detections(
        [targets[index] for index in indices], [predictions[index] for index in indices], classes
    )
    metrics = evaluate_detections(targets, predictions, classes, only_iou_50=True)
    assert compute_weighted_map50(metrics, weights[None]) == pytest.approx([expected.map50])
