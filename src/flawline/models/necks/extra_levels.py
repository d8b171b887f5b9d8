"""The pyramid levels above the backbone's largest stride, as in SSD and RetinaNet."""

from torch import nn

from flawline.models.backbone import BACKBONE_STRIDES
from flawline.models.priors import FeaturePyramid


class ExtraLevels(nn.ModuleList):
    """One strided convolution for each level from stride 64 to `max_stride`."""

    def __init__(self, in_channels: int, out_channels: int, max_stride: int) -> None:
        super().__init__()
        stride = BACKBONE_STRIDES[-1]
        while stride < max_stride:
            self.append(nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1))
            in_channels = out_channels
            stride *= 2

    def forward(self, pyramid: FeaturePyramid) -> FeaturePyramid:
        """Add the extra levels to `pyramid` in place, and return it."""
        stride = BACKBONE_STRIDES[-1]
        for downsample_conv in self:
            pyramid[2 * stride] = downsample_conv(pyramid[stride]).relu()
            stride *= 2
        return pyramid
