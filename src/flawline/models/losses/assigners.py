"""Assigners, which select the positive priors of a dense head for each ground-truth box.

The M unpadded boxes of a batch are compared with the A priors in chunks, and only the top K priors
of each box are retained, so memory does not grow with M * A.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.ops import box_iou

from flawline.models.outputs import DenseHeadOutput
from flawline.structures.batch import TargetBatch

TOP_K = 10  # priors that the task-aligned assigner selects for a box
MAX_CHUNK_PAIRS = 2**20  # (box, prior) pairs in memory at once; each takes about 100 bytes
_SCORE_EXPONENT = 0.5
_IOU_EXPONENT = 3.0
_MIN_TOP_SCORE = 0.6  # or a small defect, whose first IoUs are near zero, would never be learned
_POSITIVE_SHAPE_IOU = 0.213  # between the shapes of an anchor and a box
_IGNORE_IOU = 0.7


@dataclass(frozen=True)
class Assignment:
    """The P positive priors of a batch, with their targets.

    Attributes:
        image_indices: (P,), into the batch.
        prior_indices: (P,), into the A priors.
        boxes: (P, 4), the assigned ground-truth boxes.
        labels: (P,), their classes.
        scores: (P,), the target scores, in (0, 1].
        ignore_mask: bool (B, A), the negative priors that have no loss.
    """

    image_indices: Tensor
    prior_indices: Tensor
    boxes: Tensor
    labels: Tensor
    scores: Tensor
    ignore_mask: Tensor | None = None


def split_box_indices(boxes: Tensor, pairs_per_box: int) -> tuple[Tensor, ...]:
    """Split the indices of `boxes` into chunks of at most MAX_CHUNK_PAIRS pairs, or of one box."""
    indices = torch.arange(len(boxes), device=boxes.device)
    return indices.split(max(1, MAX_CHUNK_PAIRS // max(1, pairs_per_box)))


@torch.no_grad()
def assign_task_aligned(output: DenseHeadOutput, targets: TargetBatch) -> Assignment:
    """Assign each box to the TOP_K priors inside it whose scores and IoUs are highest (TOOD)."""
    image_indices, boxes, labels = _remove_padding(targets)
    class_scores = output.class_scores
    prior_count = len(output.priors.centers)
    x, y = output.priors.centers.T
    # A box thinner than a cell may contain no cell's centre: the cells that it crosses count too.
    min_radius = output.priors.strides.min() / 2

    # Preallocated, because small tensors that outlive a chunk fragment the heap.
    top_priors = labels.new_empty(len(boxes), min(TOP_K, prior_count))  # (M, K)
    top_ious, top_alignments = boxes.new_empty(2, *top_priors.shape)
    for chunk in split_box_indices(boxes, prior_count):
        ious = _compute_ious(output, image_indices[chunk], boxes[chunk]).nan_to_num()
        scores = class_scores[image_indices[chunk], :, labels[chunk]]  # (chunk, A)
        x0, y0, x1, y1 = boxes[chunk, :, None].unbind(1)
        is_inside = (x - (x0 + x1) / 2).abs() <= ((x1 - x0) / 2).clamp(min=min_radius)
        is_inside &= (y - (y0 + y1) / 2).abs() <= ((y1 - y0) / 2).clamp(min=min_radius)
        alignments = (scores**_SCORE_EXPONENT * ious**_IOU_EXPONENT).clamp(min=1e-30) * is_inside
        top_alignments[chunk], top_priors[chunk] = alignments.topk(top_priors.shape[1], dim=1)
        top_ious[chunk] = ious.gather(1, top_priors[chunk])
    is_selected = top_alignments > 0
    rows, columns = _resolve_conflicts(
        image_indices, top_priors, top_ious, is_selected, top_priors[:, 0]
    )

    is_matched = torch.zeros_like(is_selected).index_put((rows, columns), is_selected.new_ones(()))
    max_scores = (top_ious * is_matched).amax(dim=1, keepdim=True).clamp(min=_MIN_TOP_SCORE)
    scores = top_alignments / (top_alignments * is_matched).amax(dim=1, keepdim=True) * max_scores
    return Assignment(
        image_indices=image_indices[rows],
        prior_indices=top_priors[rows, columns],
        boxes=boxes[rows],
        labels=labels[rows],
        scores=scores[rows, columns],
    )


@torch.no_grad()
def assign_by_anchor_shape(
    output: DenseHeadOutput, targets: TargetBatch, multi_anchor: bool
) -> Assignment:
    """Assign each box to the anchor of most similar shape in the cells at its centre, as YOLO does.

    With `multi_anchor`, every anchor there of a similar enough shape is positive too. A negative
    anchor whose predicted box overlaps a ground-truth box closely is ignored.
    """
    image_indices, boxes, labels = _remove_padding(targets)
    anchor_sizes = output.priors.sizes
    strides = output.priors.strides[:, None]
    grid_coordinates = (output.priors.centers / strides).floor()  # (A, 2)
    overlap_counts = torch.zeros_like(output.boxes[..., 0], dtype=torch.int)  # (B, A)

    anchors_per_point = int((grid_coordinates == 0).all(1).sum())  # over all levels
    top_priors = labels.new_empty(len(boxes), anchors_per_point)  # (M, K)
    top_ious = boxes.new_empty(top_priors.shape)
    best_priors = torch.empty_like(labels)
    for chunk in split_box_indices(boxes, len(anchor_sizes)):
        top_left, bottom_right = boxes[chunk, None].split(2, dim=2)  # (chunk, 1, 2)
        sizes = bottom_right - top_left
        centers = (top_left + bottom_right) / 2
        intersections = torch.minimum(sizes, anchor_sizes).prod(2)  # (chunk, A)
        shape_ious = intersections / (sizes.prod(2) + anchor_sizes.prod(1) - intersections)
        shape_ious *= ((centers / strides).floor() == grid_coordinates).all(2)
        top_ious[chunk], top_priors[chunk] = shape_ious.topk(anchors_per_point, dim=1)
        best_priors[chunk] = shape_ious.argmax(dim=1)  # unlike topk, the first of tied priors
        overlaps = _compute_ious(output, image_indices[chunk], boxes[chunk]) > _IGNORE_IOU
        overlap_counts.index_add_(0, image_indices[chunk], overlaps.int())
    is_selected = top_priors == best_priors[:, None]
    if multi_anchor:
        is_selected |= top_ious > _POSITIVE_SHAPE_IOU
    rows, columns = _resolve_conflicts(
        image_indices, top_priors, top_ious, is_selected & (top_ious > 0), best_priors
    )

    prior_indices = top_priors[rows, columns]
    ignore_mask = overlap_counts > 0
    ignore_mask[image_indices[rows], prior_indices] = False
    return Assignment(
        image_indices=image_indices[rows],
        prior_indices=prior_indices,
        boxes=boxes[rows],
        labels=labels[rows],
        scores=torch.ones_like(prior_indices, dtype=boxes.dtype),
        ignore_mask=ignore_mask,
    )


def _remove_padding(targets: TargetBatch) -> tuple[Tensor, Tensor, Tensor]:
    """Return the image index (M,), the box (M, 4) and the label (M,) of each unpadded box."""
    indices = targets.valid_mask.nonzero(as_tuple=True)
    return indices[0], targets.boxes[indices], targets.labels[indices]


def _compute_ious(output: DenseHeadOutput, image_indices: Tensor, boxes: Tensor) -> Tensor:
    """Return the IoUs (len(boxes), A) of each box with the boxes predicted for its image."""
    return box_iou(boxes[:, None], output.boxes[image_indices])[:, 0]


def _resolve_conflicts(
    image_indices: Tensor,
    prior_indices: Tensor,
    ious: Tensor,
    is_selected: Tensor,
    best_priors: Tensor,
) -> tuple[Tensor, Tensor]:
    """Keep one of the selected (M, K) matches for each prior, and return their rows and columns.

    A box's best prior takes priority, then the highest IoU, then the lowest box index. The result
    is in ascending order of image and prior.
    """
    rows, columns = is_selected.nonzero(as_tuple=True)
    priorities = (ious + 1 + (prior_indices == best_priors[:, None]))[rows, columns]
    keys = image_indices[rows] << 32 | prior_indices[rows, columns]
    order = priorities.argsort(descending=True, stable=True)
    order = order[keys[order].argsort(stable=True)]
    first_per_key = order[keys[order].diff(prepend=keys.new_tensor([-1])) > 0]
    return rows[first_per_key], columns[first_per_key]
