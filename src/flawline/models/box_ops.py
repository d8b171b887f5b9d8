"""Box operations on tensors that export to ONNX. Boxes are (x0, y0, x1, y1) in pixels."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_MAX_LOG_SCALE = math.log(1000 / 16)  # Detectron's limit, which keeps exp from overflowing


def convert_cxcywh_to_xyxy(centers: Tensor, sizes: Tensor) -> Tensor:
    """Return the boxes (..., 4) with `centers` (..., 2) and `sizes` (..., 2)."""
    return torch.cat([centers - sizes / 2, centers + sizes / 2], -1)


def clip_boxes(boxes: Tensor, image_box: Tensor) -> Tensor:
    """Return `boxes` (N, 4) clipped to `image_box` (4,), with sides of at least one pixel."""
    top_left = torch.minimum(boxes[:, :2].clamp(min=0), image_box[2:] - 1)
    bottom_right = torch.maximum(torch.minimum(boxes[:, 2:], image_box[2:]), top_left + 1)
    return torch.cat([top_left, bottom_right], 1)


@dataclass(frozen=True)
class BoxCoder:
    """Faster R-CNN's encoding of a box as offsets (dx, dy, dw, dh) from a reference box.

    Attributes:
        center_weight: The factor of dx and dy, the centre's shift in the reference's sides.
        size_weight: The factor of dw and dh, the logarithms of the sides' ratios.
    """

    center_weight: float
    size_weight: float

    def encode_boxes(self, boxes: Tensor, reference_boxes: Tensor) -> Tensor:
        """Return the offsets (N, 4) of `boxes` (N, 4) from `reference_boxes` (N, 4)."""
        centers, sizes = _get_centers_and_sizes(boxes)
        reference_centers, reference_sizes = _get_centers_and_sizes(reference_boxes)
        shifts = self.center_weight * (centers - reference_centers) / reference_sizes
        return torch.cat([shifts, self.size_weight * (sizes / reference_sizes).log()], 1)

    def decode_offsets(self, offsets: Tensor, reference_boxes: Tensor) -> Tensor:
        """Return the boxes (N, 4) that are at `offsets` (N, 4) from `reference_boxes` (N, 4)."""
        reference_centers, reference_sizes = _get_centers_and_sizes(reference_boxes)
        centers = offsets[:, :2] / self.center_weight * reference_sizes + reference_centers
        scales = (offsets[:, 2:] / self.size_weight).clamp(max=_MAX_LOG_SCALE).exp()
        return convert_cxcywh_to_xyxy(centers, scales * reference_sizes)


def _get_centers_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    sizes = boxes[:, 2:] - boxes[:, :2]
    return boxes[:, :2] + 0.5 * sizes, sizes
