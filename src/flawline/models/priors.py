"""The prior boxes of a feature pyramid, in the order of every head: level, row, column, shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from flawline.models.box_ops import convert_cxcywh_to_xyxy
from flawline.models.spec import Shape

FeaturePyramid = dict[int, Tensor]  # feature maps (B, channels, H, W) by stride


@dataclass(frozen=True)
class Priors:
    """The A boxes from which a head's predictions start, in pixels.

    Attributes:
        centers: (A, 2), the x and y of each prior's cell.
        strides: (A,), the stride of each prior's level.
        sizes: (A, 2), widths and heights.
    """

    centers: Tensor
    strides: Tensor
    sizes: Tensor

    @property
    def boxes(self) -> Tensor:
        """(A, 4), as (x0, y0, x1, y1)."""
        return convert_cxcywh_to_xyxy(self.centers, self.sizes)


def generate_priors(pyramid: FeaturePyramid, shapes: Mapping[int, Sequence[Shape]]) -> Priors:
    """Return a prior for each of `shapes[stride]` in each cell of each level of `pyramid`."""
    levels = []
    for stride, feature in pyramid.items():
        row_count, column_count = feature.shape[2:]
        y, x = torch.meshgrid(torch.arange(row_count), torch.arange(column_count), indexing="ij")
        centers = (torch.stack([x, y], -1).reshape(-1, 1, 2) + 0.5) * stride
        constants = torch.tensor([[stride, *shape] for shape in shapes[stride]]).float()
        centers = centers.expand(-1, len(constants), 2)
        constants = constants.expand(row_count * column_count, -1, 3)
        levels.append(torch.cat([centers, constants], 2).reshape(-1, 5))
    table = torch.cat(levels).to(feature.device)
    return Priors(centers=table[:, :2], strides=table[:, 2], sizes=table[:, 3:])


def generate_anchor_shapes(
    sides: Sequence[float], aspect_ratios: Sequence[float] = (0.5, 1, 2)
) -> list[Shape]:
    """Return a shape of area `side` squared for each of `sides` and each of `aspect_ratios`."""
    return [(side * ratio**0.5, side / ratio**0.5) for side in sides for ratio in aspect_ratios]


def get_image_box(pyramid: FeaturePyramid) -> Tensor:
    """Return the box (4,) of the whole input, computed so that it exports with dynamic sizes."""
    stride = min(pyramid)
    cell_boxes = generate_priors({stride: pyramid[stride]}, {stride: [(stride, stride)]}).boxes
    return torch.cat([cell_boxes[0, :2], cell_boxes[-1, 2:]])


def flatten_levels(maps: Sequence[Tensor], value_count: int) -> Tensor:
    """Return each level's (B, shapes * `value_count`, H, W) as one (B, A, `value_count`).

    The result is float32, because half precision is too coarse for pixel coordinates.
    """
    levels = [level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, value_count) for level in maps]
    return torch.cat(levels, 1).float()


def apply_per_level(layers: nn.ModuleDict, pyramid: FeaturePyramid, value_count: int) -> Tensor:
    """Apply `layers`, keyed by stride, to their levels, and return (B, A, `value_count`)."""
    maps = [layers[str(stride)](feature) for stride, feature in pyramid.items()]
    return flatten_levels(maps, value_count)


def pool_onto_levels(values: Tensor, stride: int, level_strides: Sequence[int]) -> Tensor:
    """Return the maximum (B, A, 1) of the map `values` around each cell of the given levels.

    `values` is (B, 1, h, w) at `stride`. The maximum is over a cell and its eight neighbors.
    """
    levels = []
    for level_stride in level_strides:
        if level_stride < stride:
            level = functional.interpolate(values, scale_factor=stride / level_stride)
        else:
            level = functional.max_pool2d(values, level_stride // stride, ceil_mode=True)
        levels.append(functional.max_pool2d(level, 3, 1, 1).flatten(1))
    return torch.cat(levels, 1)[..., None]
