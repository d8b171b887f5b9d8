"""The losses of the segmentation branch: on the mask, and on each image's highest score."""

import torch
from torch import Tensor
from torch.nn import functional

from flawline.models.outputs import DenseHeadOutput
from flawline.structures.batch import TargetBatch
from flawline.structures.polygons import MASK_STRIDE

_BCE_WEIGHT = 5.0
_DICE_WEIGHT = 2.0
_NEGATIVE_COUNT = 4  # the highest-scoring background cells of an image that the loss lowers
_POSITIVE_MARGIN = 2.0  # pixels around a box, so that a thin one contains a cell's center
# A cell this near to a box sees its defect, and is no background.
_IGNORE_MARGIN_PIXELS = 8.0
_IGNORE_MARGIN_CELLS = 1.5
_EXCLUDED_LOGIT = -30.0


def compute_mask_loss(output: DenseHeadOutput, targets: TargetBatch) -> Tensor:
    """Return the cross-entropy and Dice loss of the mask.

    Pixels inside a box without an outline are unknown, and have no loss.
    """
    mask_logits = output.mask_logits
    assert mask_logits is not None
    is_known, coverage = (targets.masks >= 0).float(), targets.masks.clamp(min=0)
    probabilities = mask_logits.sigmoid() * is_known
    intersections = (probabilities * coverage).sum((1, 2))
    dice_losses = 1 - (2 * intersections + 1) / ((probabilities + coverage).sum((1, 2)) + 1)
    has_outline = coverage.amax((1, 2)) > 0
    cross_entropy = functional.binary_cross_entropy_with_logits(mask_logits, coverage, is_known)
    return _BCE_WEIGHT * cross_entropy + _DICE_WEIGHT * (dice_losses * has_outline).mean()


def compute_image_loss(output: DenseHeadOutput, targets: TargetBatch, strides: list[int]) -> Tensor:
    """Return the multiple-instance loss on the scores that decide each image's verdict.

    It raises the highest score inside an image's boxes, and lowers the highest ones away from them.
    A box around the whole image, which is an image-level label, needs no other treatment.
    """
    assert output.defectness_logits is not None
    # Only the defectness learns, because the class logits must keep ranking boxes by quality.
    logits = (output.logits.detach() + output.defectness_logits).amax(2)  # (B, A)
    height, width = (MASK_STRIDE * side for side in targets.masks.shape[1:])
    is_inside, is_near = [], []
    for stride in strides:
        ignore_margin = _IGNORE_MARGIN_PIXELS + _IGNORE_MARGIN_CELLS * stride
        is_inside.append(_find_cells_in_boxes(targets, width, height, stride, _POSITIVE_MARGIN))
        is_near.append(_find_cells_in_boxes(targets, width, height, stride, ignore_margin))
    positive_mask, ignore_mask = torch.cat(is_inside, 1), torch.cat(is_near, 1)

    negatives = logits.masked_fill(ignore_mask, _EXCLUDED_LOGIT)
    top_negatives = negatives.topk(min(_NEGATIVE_COUNT, logits.shape[1]), 1).values
    top_positives = logits.masked_fill(~positive_mask, _EXCLUDED_LOGIT).amax(1)
    positive_losses = functional.softplus(-top_positives) * positive_mask.any(1)
    return functional.softplus(top_negatives).mean() + positive_losses.mean()


def _find_cells_in_boxes(
    targets: TargetBatch, width: int, height: int, stride: int, margin: float
) -> Tensor:
    """Return the mask (B, cells) of a level's cells whose center is within `margin` of a box."""
    axis_masks = []  # a box is separable, so memory grows with rows plus columns
    for axis, side in enumerate((width, height)):
        centers = torch.arange(0, side, stride, device=targets.boxes.device) + stride / 2
        start, end = targets.boxes[..., axis, None], targets.boxes[..., axis + 2, None]
        is_inside = (centers >= start - margin) & (centers <= end + margin)
        axis_masks.append((is_inside & targets.valid_mask[..., None]).float())
    columns, rows = axis_masks
    return (rows.mT @ columns).flatten(1) > 0
