"""Short constructors of targets and predictions."""

import numpy as np

from flawline.structures.prediction import Prediction
from flawline.structures.target import Target


def make_target(*boxes, labels=None):
    """Return a target with `boxes`, which are all of class 0 unless `labels` is set."""
    labels = [0] * len(boxes) if labels is None else labels
    return Target(np.array(boxes, np.float32).reshape(-1, 4), np.array(labels, np.int64))


def make_prediction(*rows):
    """Return a prediction from `rows` of (x0, y0, x1, y1, label, score), in their order."""
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Prediction(table[:, :4], table[:, 4].astype(int), table[:, 5])
