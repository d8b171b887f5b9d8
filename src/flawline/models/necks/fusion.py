"""A neck that fuses shallow and deep features: in VGG16, those of conv3 and conv5."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from flawline.models.necks.standard import l2_normalize
from flawline.models.priors import FeaturePyramid

_SHALLOW_STRIDE = 4
_DEEP_STRIDE = 16


class FusionNeck(nn.Module):
    """One level at stride 16, which concatenates the normalized features of strides 4 and 16."""

    def __init__(self, in_channels: dict[int, int], width: int) -> None:
        super().__init__()
        self._in_strides = list(in_channels)
        self.out_channels = {_DEEP_STRIDE: width + in_channels[_DEEP_STRIDE]}
        self.shallow_branch = nn.Sequential(
            nn.Conv2d(in_channels[_SHALLOW_STRIDE], width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.AvgPool2d(_DEEP_STRIDE // _SHALLOW_STRIDE),
        )

    def forward(self, features: Sequence[Tensor]) -> FeaturePyramid:
        features_by_stride = dict(zip(self._in_strides, features, strict=True))
        shallow = l2_normalize(self.shallow_branch(features_by_stride[_SHALLOW_STRIDE]))
        deep = l2_normalize(features_by_stride[_DEEP_STRIDE])
        return {_DEEP_STRIDE: torch.cat([shallow, deep], 1)}
