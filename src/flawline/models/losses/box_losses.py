"""Box regression losses, before weighting and reduction. Boxes are (P, 4), as (x0, y0, x1, y1)."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision import ops

_BOUNDED_IOU_BETA = 0.2


def compute_iou_loss(boxes: Tensor, target_boxes: Tensor) -> Tensor:
    """Return 1 - IoU (P,) of each of `boxes` with its target."""
    return 1 - ops.box_iou(boxes[:, None], target_boxes[:, None])[:, 0, 0]


# The keys are values of train.loss.box.
IOU_LOSSES = {
    "iou": compute_iou_loss,
    "giou": ops.generalized_box_iou_loss,
    "diou": ops.distance_box_iou_loss,
    "ciou": ops.complete_box_iou_loss,
}


def compute_squared_loss(boxes: Tensor, target_boxes: Tensor, strides: Tensor) -> Tensor:
    """Return YOLOv3's squared error (P,) of the centre, in `strides` (P,), and of the log sizes."""
    predicted = ops.box_convert(boxes, "xyxy", "cxcywh")
    target = ops.box_convert(target_boxes, "xyxy", "cxcywh")
    center_errors = (predicted[:, :2] - target[:, :2]) / strides[:, None]
    size_errors = (predicted[:, 2:].clamp(min=1e-3) / target[:, 2:]).log()
    return (center_errors.square() + size_errors.square()).sum(1) / 2


def compute_kl_loss(errors: Tensor, log_variances: Tensor) -> Tensor:
    """Return the KL loss of each edge: its smooth L1 error over its variance, plus a penalty."""
    smooth_errors = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none")
    return (-log_variances).exp() * smooth_errors + log_variances / 2


def compute_bounded_iou_loss(sizes: Tensor, target_sizes: Tensor) -> Tensor:
    """Return the bounded IoU loss (P,) of the widths and heights `sizes` (P, 2).

    For each side, it penalizes the IoU that would be lost if only that side were wrong.
    """
    iou_errors = 1 - torch.minimum(sizes / target_sizes, target_sizes / sizes)
    losses = functional.smooth_l1_loss(
        iou_errors, torch.zeros_like(iou_errors), reduction="none", beta=_BOUNDED_IOU_BETA
    )
    return losses.sum(1)
