"""The box-level confusion matrix."""

import numpy as np
from support.structures import make_prediction, make_target

from flawline.evaluation.confusion import compute_confusion_matrix


def test_confusion_matrix_matches_hand_computed_value():
    boxes = [(0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10)]
    prediction = make_prediction(
        (*boxes[0], 0, 0.9),  # true positive
        (*boxes[0], 0, 0.8),  # duplicate
        (*boxes[1], 0, 0.7),  # wrong class
        (*boxes[2], 1, 0.1),  # below the threshold
    )
    target = make_target(*boxes, labels=[0, 1, 1])
    counts = compute_confusion_matrix([target], [prediction], np.array([0.5, 0.5]))
    assert counts.tolist() == [[1, 0, 0], [1, 0, 1], [1, 0, 0]]
