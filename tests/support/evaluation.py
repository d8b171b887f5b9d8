"""Short constructors of image records, rates, part scores and candidate boxes."""

import numpy as np

from flawline.data.dataset import ImageRecord
from flawline.evaluation.intervals import estimate_rate
from flawline.evaluation.verdicts import PartScores


def make_record(name, boxes=(), **fields):
    """Return a 300x200 test image with `boxes` of class 0. `fields` override the defaults."""
    defaults = {
        "split": "test",
        "size": (300, 200),
        "offset": 0,
        "length": 1,
        "labels": [0] * len(boxes),
        "part_id": None,
        "split_group": 0,
        "digest": name,
    }
    return ImageRecord(name=name, boxes=list(boxes), **(defaults | fields))


def make_rate(event_count, image_count, images_per_part=1):
    """Return the rate of `event_count` events among `image_count` images."""
    indices = np.arange(image_count)
    return estimate_rate(indices < event_count, indices // images_per_part)


def make_part_scores(defective_scores, good_scores):
    """Return the scores of independent parts, for a model with one class."""
    scores = np.concatenate([defective_scores, good_scores])[:, None]
    indices = np.arange(len(scores))
    return PartScores(indices[:, None] < len(defective_scores), scores, indices)


def compute_error_rates(part_scores, threshold):
    """Return the escape rate and the false-reject rate of `make_part_scores` at `threshold`."""
    rates = part_scores.apply_thresholds(np.array([threshold])).compute_rates()
    return rates["escape_rate"].value, rates["false_reject_rate"].value


def make_random_candidates(seed):
    """Return the boxes (30, 4) and class scores (30, 2) of a network, within a 100x100 image."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 50, (30, 2))
    boxes = np.hstack([corners, corners + rng.uniform(10, 50, (30, 2))]).astype(np.float32)
    return boxes, rng.uniform(0.1, 1, (30, 2)).astype(np.float32)
