"""Test-time augmentation: the mean output over flipped images, whose errors partly cancel."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from flawline.config.params import AugmentParams
from flawline.models.detector import Detector
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid, get_image_box

FlipAxes = tuple[int, ...]  # the axes of (B, H, W, C) along which an image is flipped

_VERTICAL_AXIS = 1
_HORIZONTAL_AXIS = 2


def list_tta_flips(policy: AugmentParams) -> list[FlipAxes]:
    """Return the identity, and every combination of the flips that `policy` applies in training."""
    probabilities = {_VERTICAL_AXIS: policy.flip_vertical, _HORIZONTAL_AXIS: policy.flip_horizontal}
    options = [[(), (axis,)] for axis, probability in probabilities.items() if probability]
    return [sum(combination, ()) for combination in product(*options)]


def predict_with_flip_tta(
    model: Detector, images: Tensor, flips: Sequence[FlipAxes]
) -> DecodedOutput:
    """Return each cell's mean box and scores, and the mean mask, over the `flips` of `images`.

    The model's head needs the capability `supports_flip_tta`.
    """
    pyramid = model.extract_features(torch.cat([_apply_flip(images, axes) for axes in flips]))
    output = model.head(pyramid)
    width, height = get_image_box(pyramid)[2:]
    boxes, scores = [], []
    for axes, flipped_boxes, flipped_scores in zip(
        flips, output.boxes.chunk(len(flips)), output.scores.chunk(len(flips)), strict=True
    ):
        x0, y0, x1, y1 = _restore_cell_order(flipped_boxes, pyramid, axes).unbind(2)
        if _HORIZONTAL_AXIS in axes:
            x0, x1 = width - x1, width - x0
        if _VERTICAL_AXIS in axes:
            y0, y1 = height - y1, height - y0
        boxes.append(torch.stack([x0, y0, x1, y1], 2))
        scores.append(_restore_cell_order(flipped_scores, pyramid, axes))
    mask = None
    if (flipped_masks := output.mask) is not None:
        masks = map(_apply_flip, flipped_masks.chunk(len(flips)), flips)
        mask = torch.stack(list(masks)).mean(0)
    return DecodedOutput(torch.stack(boxes).mean(0), torch.stack(scores).mean(0), mask)


def _apply_flip(maps: Tensor, axes: FlipAxes) -> Tensor:
    return maps.flip(axes) if axes else maps


def _restore_cell_order(values: Tensor, pyramid: FeaturePyramid, axes: FlipAxes) -> Tensor:
    """Return `values` (B, A, V) of images flipped along `axes`, in the unflipped order of cells."""
    levels = []
    start = 0
    for row_count, column_count in (feature.shape[2:] for feature in pyramid.values()):
        end = start + row_count * column_count
        maps = values[:, start:end].reshape(-1, row_count, column_count, values.shape[2])
        levels.append(_apply_flip(maps, axes).flatten(1, 2))
        start = end
    return torch.cat(levels, 1)
