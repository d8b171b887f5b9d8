"""Box-level average precision, computed by pycocotools."""

import contextlib
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from flawline.structures.prediction import Prediction
from flawline.structures.target import Target


class AreaRange(NamedTuple):
    """A range of box areas, in square pixels of the original image."""

    minimum: float
    maximum: float


_ALL_AREAS = AreaRange(0, math.inf)
AREA_RANGES = {  # as COCO defines them
    "small": AreaRange(0, 32**2),
    "medium": AreaRange(32**2, 96**2),
    "large": AreaRange(96**2, math.inf),
}


@dataclass(frozen=True)
class DetectionMetrics:
    """The precision-recall curves of N images and C classes, and their D detections.

    Attributes:
        precision: By class name, (IoUs from 0.5 to 0.95, 101 recalls from 0 to 1). A class with
            no ground-truth box is omitted, here and from the means.
        scores: (D,), each detection's score.
        is_true_positive: (D,), whether it matches a ground-truth box at IoU 0.5.
        image_indices: (D,), the index of its image.
        labels: (D,), the index of its class.
        target_counts: (N, C), the number of ground-truth boxes.
    """

    precision: dict[str, np.ndarray]
    scores: np.ndarray
    is_true_positive: np.ndarray
    image_indices: np.ndarray
    labels: np.ndarray
    target_counts: np.ndarray

    @property
    def ap50(self) -> dict[str, float]:
        """Each class's average precision at IoU 0.5."""
        return {name: float(curves[0].mean()) for name, curves in self.precision.items()}

    @property
    def ap50_95(self) -> dict[str, float]:
        """Each class's average precision, averaged over the IoUs from 0.5 to 0.95."""
        return {name: float(curves.mean()) for name, curves in self.precision.items()}

    @property
    def map50(self) -> float:
        """The mean of `ap50` over the classes, or 0 without any ground-truth box."""
        return float(np.mean(list(self.ap50.values()) or 0))

    @property
    def map50_95(self) -> float:
        """The mean of `ap50_95` over the classes, or 0 without any ground-truth box."""
        return float(np.mean(list(self.ap50_95.values()) or 0))


def evaluate_detections(
    targets: Sequence[Target],
    predictions: Sequence[Prediction],
    classes: Sequence[str],
    area_range: AreaRange = _ALL_AREAS,
    only_iou_50: bool = False,
) -> DetectionMetrics:
    """Match each image's prediction to its target, and return the metrics.

    Args:
        targets: The ground truth of each image.
        predictions: The detections in each image, in the same pixels.
        classes: The class names that the labels index.
        area_range: Boxes outside this range are ignored.
        only_iou_50: Skip the IoUs above 0.5, which is several times as fast. The result's
            `ap50_95` then equals its `ap50`.
    """
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints progress messages
        evaluator = COCOeval(
            _convert_to_coco(targets, classes), _convert_to_coco(predictions, classes), "bbox"
        )
        evaluator.params.areaRng = [list(area_range)]
        evaluator.params.areaRngLbl = ["all"]
        evaluator.params.maxDets = [100]
        if only_iou_50:
            evaluator.params.iouThrs = evaluator.params.iouThrs[:1]
        evaluator.evaluate()
        evaluator.accumulate()
    # (IoUs, recalls, classes), with -1 for a class that has no ground-truth box.
    precision = evaluator.eval["precision"][..., 0, 0]
    matches = [match for match in evaluator.evalImgs if match]  # one per image and class
    detection_counts = [len(match["dtScores"]) for match in matches]
    matched_ids = [target_id for match in matches for target_id in match["dtMatches"][0]]
    image_indices = np.repeat([match["image_id"] for match in matches], detection_counts)
    labels = np.repeat([match["category_id"] for match in matches], detection_counts)
    return DetectionMetrics(
        precision={
            name: precision[..., label]
            for label, name in enumerate(classes)
            if precision[0, 0, label] >= 0
        },
        scores=np.array([score for match in matches for score in match["dtScores"]]),
        is_true_positive=np.array(matched_ids) > 0,
        image_indices=image_indices.astype(int),
        labels=labels.astype(int),
        target_counts=np.array(
            [np.bincount(target.labels, minlength=len(classes)) for target in targets]
        ),
    )


def _convert_to_coco(images: Sequence[Target | Prediction], classes: Sequence[str]) -> COCO:
    """Return a COCO data set of the boxes of `images`, with their indices as image ids."""
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(images):
        scores = image.scores if isinstance(image, Prediction) else np.ones(len(image.labels))
        rows = zip(image.boxes.tolist(), image.labels.tolist(), scores.tolist(), strict=True)
        for (x0, y0, x1, y1), label, score in rows:
            annotations.append(
                {
                    "id": len(annotations) + 1,  # pycocotools uses 0 for "no match"
                    "image_id": image_id,
                    "category_id": label,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "iscrowd": 0,
                    "score": score,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(images))],
        "categories": [{"id": index} for index in range(len(classes))],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
