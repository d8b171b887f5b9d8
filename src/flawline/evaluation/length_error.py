"""The error of the measured length of detected defects, against their labelled outlines."""

from collections.abc import Sequence

import numpy as np

from flawline.evaluation.confusion import match_detections
from flawline.evaluation.metrics import Metrics
from flawline.structures.measurements import measure_outline
from flawline.structures.prediction import Prediction
from flawline.structures.target import Target


def compute_length_metrics(
    targets: Sequence[Target], predictions: Sequence[Prediction], thresholds: np.ndarray
) -> Metrics:
    """Return the median relative error of the length, and the number of defects behind it.

    The defects are those with a labelled outline that `match_detections` pairs with a detection
    of any class that reaches its value in `thresholds` (C,). The median is None without any.
    """
    errors = []
    for target, prediction in zip(targets, predictions, strict=True):
        if target.outlines is None:
            continue
        detections = prediction[prediction.scores >= thresholds[prediction.labels]]
        for index, target_index in enumerate(match_detections(detections.boxes, target.boxes)):
            outline = None if target_index is None else target.outlines[target_index]
            if outline is not None and (expected := measure_outline(outline).length):
                measured = measure_outline([detections.get_polygon(index)]).length
                errors.append(abs(measured - expected) / expected)
    return {
        "length_error": float(np.median(errors)) if errors else None,
        "length_error_count": len(errors),
    }
