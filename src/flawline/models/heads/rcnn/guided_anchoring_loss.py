"""The losses of guided anchoring: for the anchors' locations, and for their shapes."""

import torch
from torch import Tensor
from torchvision.ops import box_convert, sigmoid_focal_loss

from flawline.models.heads.rcnn.rpn import GUIDED_ANCHOR_SCALE, RpnOutput, assign_box_levels
from flawline.models.losses.assigners import split_box_indices
from flawline.models.losses.box_losses import compute_bounded_iou_loss
from flawline.models.priors import Priors
from flawline.structures.batch import TargetBatch

# The sides of a box's centre region and of its ignore region, as fractions of the box's sides.
_CENTER_FRACTION = 0.2
_IGNORE_FRACTION = 0.5


def compute_guided_anchoring_losses(
    rpn_output: RpnOutput, strides: list[int], targets: TargetBatch
) -> dict[str, Tensor]:
    """Return `location_loss` and `shape_loss`.

    The cells in a box's centre region, on the box's level, are positive. The other cells in its
    ignore region, on that level and the adjacent ones, have no loss.
    """
    assert rpn_output.location_logits is not None
    assignments = [
        _assign_cells(rpn_output.priors, strides, boxes[valid_mask])
        for boxes, valid_mask in zip(targets.boxes, targets.valid_mask, strict=True)
    ]
    positive_mask, ignore_mask, target_sizes = map(torch.stack, zip(*assignments, strict=True))

    anchors = rpn_output.anchors[positive_mask]
    normalizer = max(len(anchors), len(targets.boxes))
    anchor_sizes = anchors[:, 2:] - anchors[:, :2]
    shape_losses = compute_bounded_iou_loss(anchor_sizes, target_sizes[positive_mask])
    location_losses = sigmoid_focal_loss(rpn_output.location_logits, positive_mask.float())
    return {
        "location_loss": (location_losses * ~ignore_mask).sum() / normalizer,
        "shape_loss": shape_losses.sum() / normalizer,
    }


def _assign_cells(
    priors: Priors, strides: list[int], boxes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return one image's positive mask (A,), ignore mask (A,) and target sizes (A, 2).

    A cell in the centre regions of several `boxes` (N, 4) takes the size of the smallest.
    """
    centers, sizes = box_convert(boxes, "xyxy", "cxcywh").split(2, 1)  # (N, 2)
    box_strides = boxes.new_tensor(strides)[assign_box_levels(boxes, strides, GUIDED_ANCHOR_SCALE)]
    max_inverse_areas = torch.zeros_like(priors.strides, dtype=boxes.dtype)
    target_sizes = torch.zeros_like(priors.centers, dtype=boxes.dtype)
    ignore_mask = torch.zeros_like(priors.strides, dtype=torch.bool)

    def find_cells_within(indices: Tensor, fraction: float, max_level_distance: int) -> Tensor:
        # The radius covers at least the cell that contains the centre.
        radii = (fraction * sizes[indices, None]).maximum(priors.strides[:, None]) / 2
        is_inside = ((priors.centers - centers[indices, None]).abs() <= radii).all(2)
        level_distances = (priors.strides / box_strides[indices, None]).log2().abs()
        return is_inside & (level_distances <= max_level_distance)  # (chunk, A)

    chunks = split_box_indices(boxes, len(priors.strides)) if len(boxes) else ()
    for indices in chunks:
        areas = sizes[indices].prod(1, keepdim=True).clamp(min=1)
        inverse_areas, rows = (find_cells_within(indices, _CENTER_FRACTION, 0) / areas).max(0)
        is_smaller = inverse_areas > max_inverse_areas
        target_sizes = sizes[indices[rows]].where(is_smaller[:, None], target_sizes)
        max_inverse_areas = max_inverse_areas.maximum(inverse_areas)
        ignore_mask |= find_cells_within(indices, _IGNORE_FRACTION, 1).any(0)
    positive_mask = max_inverse_areas > 0
    return positive_mask, ignore_mask & ~positive_mask, target_sizes
