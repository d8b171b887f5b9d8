"""Non-maximum suppression: from the box and the scores of every prior to a list of detections."""

from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from flawline.postprocess.fragments import get_min_fragment_score, merge_box_fragments
from flawline.structures.boxes import clip_boxes, compute_pairwise_iou, get_box_sizes
from flawline.structures.geometry import Size
from flawline.structures.prediction import Prediction

NmsKind = Literal["vote", "plain", "softer", "contours"]

MIN_SCORE = 0.001
MAX_DETECTIONS = 100  # as in COCO's evaluation
NMS_IOU = 0.5
_MAX_CANDIDATES = 1000
_MIN_VOTE_IOU = 0.5
_MIN_VOTER_SCORE_RATIO = 0.5  # to the selected box; variances are untrained on the background
_HALF_SCORE_AREA = 100  # pixels; a contour whose box has this area scores 0.5


@dataclass(frozen=True)
class NmsConfig:
    """How overlapping candidates become one detection.

    Attributes:
        kind: "plain" keeps the box of the highest score. "vote" averages the overlapping boxes,
            weighted by score, and "softer" by inverse variance. "contours" takes the boxes of the
            connected regions in a per-pixel output.
        min_location_confidence: With "softer", candidates below this confidence are dropped.
        merge_fragments: Whether to apply `merge_box_fragments` after voting.
    """

    kind: NmsKind = "vote"
    min_location_confidence: float = 0.0
    merge_fragments: bool = False

    def __post_init__(self) -> None:
        if self.kind not in get_args(NmsKind):
            kinds = ", ".join(get_args(NmsKind))
            raise ValueError(f"the NMS kind is {self.kind!r}, and must be one of {kinds}")


def select_detections(
    boxes: np.ndarray,
    scores: np.ndarray,
    size: Size,
    min_score: float = MIN_SCORE,
    nms_iou: float = NMS_IOU,
    nms_config: NmsConfig = NmsConfig(),
    variances: np.ndarray | None = None,
) -> Prediction:
    """Return at most MAX_DETECTIONS detections, after NMS within each class.

    Args:
        boxes: (A, 4), one for each prior.
        scores: (A, C).
        size: The input's size without padding, to which boxes are clipped.
        min_score: It only shortens the result, and changes none of the remaining detections.
        nms_iou: The IoU above which a box suppresses one of a lower score.
        nms_config: The kind of NMS.
        variances: (A, 4), of the box edges in square pixels. The kind "softer" needs them.
    """
    if nms_config.kind == "contours":
        prediction = _detect_contours(boxes, scores, size)
        return prediction[prediction.scores >= np.float64(min_score)]
    if nms_config.kind == "softer":
        assert variances is not None
        confidences = compute_location_confidence(boxes, variances)
        scores = scores * (confidences >= nms_config.min_location_confidence)[:, None]
    else:
        variances = None
    if float(scores.max(initial=0)) < max(min_score, MIN_SCORE):  # as on most images and tiles
        return Prediction(boxes[:0], np.zeros(0, int), np.zeros(0, scores.dtype))

    candidates, prior_indices = _select_candidates(boxes, scores, size)
    selected = _suppress_overlaps(candidates, min_score, nms_iou, nms_config.merge_fragments)
    if nms_config.kind == "plain":
        return candidates[selected]
    candidate_variances = None if variances is None else variances[prior_indices]
    prediction = _apply_box_voting(candidates, selected, candidate_variances)
    if not nms_config.merge_fragments:
        return prediction
    prediction = merge_box_fragments(prediction)
    return prediction[np.flatnonzero(prediction.scores >= np.float64(min_score))[:MAX_DETECTIONS]]


def compute_location_confidence(boxes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return each box's IoU (A,) with a copy whose edges moved out by their standard deviations."""
    sizes, deviations = get_box_sizes(boxes), np.sqrt(variances)
    return (sizes / (sizes + deviations[:, :2] + deviations[:, 2:])).prod(axis=1)


def _select_candidates(
    boxes: np.ndarray, scores: np.ndarray, size: Size
) -> tuple[Prediction, np.ndarray]:
    """Return the top (prior, class) pairs with clipped boxes, and the index of each prior."""
    flat_scores = scores.ravel()
    indices = np.flatnonzero(flat_scores >= MIN_SCORE)
    indices = indices[np.argsort(-flat_scores[indices], kind="stable")[:_MAX_CANDIDATES]]
    prior_indices, labels = np.divmod(indices, scores.shape[1])
    clipped_boxes = clip_boxes(boxes.take(prior_indices, axis=0), (0, 0, *size))
    return Prediction(clipped_boxes, labels, flat_scores[indices]), prior_indices


def _suppress_overlaps(
    candidates: Prediction, min_score: float, nms_iou: float, include_fragments: bool
) -> np.ndarray:
    """Return the ascending indices of the `candidates` from `min_score` that NMS selects.

    `include_fragments` adds those that `merge_box_fragments` could merge into one of them.
    """
    if include_fragments:
        min_score = min(min_score, get_min_fragment_score(min_score))
    count = np.count_nonzero(candidates.scores >= np.float64(min_score))
    boxes = candidates.boxes[:count]
    scores = candidates.scores[:count]
    labels = candidates.labels[:count]
    xywh_boxes = np.concatenate([boxes[:, :2], get_box_sizes(boxes)], 1, dtype=np.float64)
    indices = cv2.dnn.NMSBoxesBatched(xywh_boxes, scores, labels, 0, nms_iou)  # type: ignore[arg-type]
    selected = np.sort(np.asarray(indices, int))
    max_count = MAX_DETECTIONS
    if include_fragments:  # merging shortens the list, which must still reach MAX_DETECTIONS
        max_count += int(np.count_nonzero(scores[selected] >= get_min_fragment_score(0)))
    return selected[:max_count]


def _apply_box_voting(
    candidates: Prediction, selected: np.ndarray, variances: np.ndarray | None
) -> Prediction:
    """Return the `selected` candidates, each box as the weighted mean of those that overlap it.

    Neighbouring priors have independent errors, so the mean is more precise than the best box.
    The weights are the inverse `variances` (N, 4), or the scores if `variances` is None.
    """
    boxes, labels, scores = candidates.boxes, candidates.labels, candidates.scores
    is_voter = compute_pairwise_iou(boxes[selected], boxes) >= _MIN_VOTE_IOU
    is_voter &= labels[selected, None] == labels
    is_voter[np.arange(len(selected)), selected] = True  # an empty box has an IoU of 0 with itself
    if variances is None:
        weights = scores[:, None].astype(np.float64)
    else:
        is_voter &= scores >= _MIN_VOTER_SCORE_RATIO * scores[selected, None]
        weights = 1 / variances.astype(np.float64)
    mean_boxes = is_voter @ (weights * boxes) / (is_voter @ weights)
    return Prediction(mean_boxes.astype(np.float32), labels[selected], scores[selected])


def _detect_contours(pixel_boxes: np.ndarray, scores: np.ndarray, size: Size) -> Prediction:
    """Return the box of each connected region of nonzero `scores`. Larger boxes score higher.

    `pixel_boxes` (H * W, 4) and `scores` (H * W, C) cover the padded input in row-major order.
    """
    padded_width, padded_height = pixel_boxes[-1, 2:].astype(int)
    width, height = size
    mask = scores.any(axis=1).reshape(padded_height, padded_width)[:height, :width].astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array([cv2.boundingRect(contour) for contour in contours], np.float32).reshape(-1, 4)
    areas = boxes[:, 2] * boxes[:, 3]
    boxes[:, 2:] += boxes[:, :2]
    labels = np.full(len(boxes), scores.sum(axis=0).argmax())
    prediction = Prediction(boxes, labels, areas / (areas + _HALF_SCORE_AREA))
    return prediction[np.argsort(-areas, kind="stable")[:MAX_DETECTIONS]]
