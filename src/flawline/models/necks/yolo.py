"""The necks of YOLOv3 and YOLOv4. With a width of 128 they are the published architectures."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from flawline.models.priors import FeaturePyramid

_SPP_KERNEL_SIZES = (5, 9, 13)


def create_conv_bn_leaky(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> nn.Sequential:
    """Return Darknet's basic layer: a convolution, batch norm and a leaky ReLU."""
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.LeakyReLU(0.1, inplace=True))


def _create_conv_block(in_channels: int, out_channels: int, layer_count: int) -> nn.Sequential:
    """Return 1x1 layers with `out_channels`, alternating with 3x3 layers of twice as many."""
    block = nn.Sequential(create_conv_bn_leaky(in_channels, out_channels, 1))
    for _ in range(layer_count // 2):
        block.append(create_conv_bn_leaky(out_channels, 2 * out_channels, 3))
        block.append(create_conv_bn_leaky(2 * out_channels, out_channels, 1))
    return block


class _SpatialPyramidPooling(nn.Module):
    def forward(self, feature: Tensor) -> Tensor:
        pooled = [functional.max_pool2d(feature, size, 1, size // 2) for size in _SPP_KERNEL_SIZES]
        return torch.cat([feature, *pooled], 1)


class YoloNeck(nn.Module):
    """YOLOv3's top-down path with concatenation. The channel count doubles with each level."""

    def __init__(self, in_channels: dict[int, int], width: int) -> None:
        super().__init__()
        self.strides = list(in_channels)
        self.hidden_channels = {stride: width * stride // 8 for stride in self.strides}
        self.out_channels = {stride: 2 * self.hidden_channels[stride] for stride in self.strides}
        self.lateral_convs = nn.ModuleDict()
        self.reduce_convs = nn.ModuleDict()
        self.top_down_blocks = nn.ModuleDict()
        self.output_convs = nn.ModuleDict()
        for stride, channels in self.hidden_channels.items():
            key = str(stride)
            if stride == self.strides[-1]:
                block = self._create_top_block(in_channels[stride], channels)
            else:
                lateral, lateral_channels = self._create_lateral(in_channels[stride], channels)
                self.lateral_convs[key] = lateral
                self.reduce_convs[key] = create_conv_bn_leaky(2 * channels, channels, 1)
                block = _create_conv_block(lateral_channels + channels, channels, 5)
            self.top_down_blocks[key] = block
            self.output_convs[key] = create_conv_bn_leaky(channels, 2 * channels, 3)

    def _create_top_block(self, in_channels: int, hidden_channels: int) -> nn.Module:
        """Return the block for the level with the largest stride."""
        return _create_conv_block(in_channels, hidden_channels, 5)

    def _create_lateral(self, in_channels: int, hidden_channels: int) -> tuple[nn.Module, int]:
        """Return the lateral connection of a lower level, and its output channel count."""
        return nn.Identity(), in_channels

    def _merge_levels(self, features: Sequence[Tensor]) -> FeaturePyramid:
        """Return the pyramid before the output convolutions."""
        pyramid: FeaturePyramid = {}
        for stride, feature in reversed(list(zip(self.strides, features, strict=True))):
            key = str(stride)
            if 2 * stride in pyramid:
                upper_level = self.reduce_convs[key](pyramid[2 * stride])
                upsampled = functional.interpolate(upper_level, scale_factor=2)
                feature = torch.cat([self.lateral_convs[key](feature), upsampled], 1)
            pyramid[stride] = self.top_down_blocks[key](feature)
        return pyramid

    def forward(self, features: Sequence[Tensor]) -> FeaturePyramid:
        return {
            stride: self.output_convs[str(stride)](feature)
            for stride, feature in self._merge_levels(features).items()
        }


class PanNeck(YoloNeck):
    """YOLOv4's neck, which adds spatial pyramid pooling at the top and a bottom-up path."""

    def __init__(self, in_channels: dict[int, int], width: int) -> None:
        super().__init__(in_channels, width)
        upper_channels = {str(stride): self.hidden_channels[stride] for stride in self.strides[1:]}
        self.downsample_convs = nn.ModuleDict()
        for key, channels in upper_channels.items():
            self.downsample_convs[key] = create_conv_bn_leaky(channels // 2, channels, 3, stride=2)
        self.bottom_up_blocks = nn.ModuleDict()
        for key, channels in upper_channels.items():
            self.bottom_up_blocks[key] = _create_conv_block(2 * channels, channels, 5)
        # Start nearly linear: little of the backbone's signal passes thirty random ReLU layers.
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                nn.init.ones_(layer.bias)

    def _create_top_block(self, in_channels: int, hidden_channels: int) -> nn.Module:
        pooled_channels = hidden_channels * (1 + len(_SPP_KERNEL_SIZES))
        return nn.Sequential(
            _create_conv_block(in_channels, hidden_channels, 3),
            _SpatialPyramidPooling(),
            _create_conv_block(pooled_channels, hidden_channels, 3),
        )

    def _create_lateral(self, in_channels: int, hidden_channels: int) -> tuple[nn.Module, int]:
        return create_conv_bn_leaky(in_channels, hidden_channels, 1), hidden_channels

    def _merge_levels(self, features: Sequence[Tensor]) -> FeaturePyramid:
        pyramid = super()._merge_levels(features)
        for stride in self.strides[1:]:
            key = str(stride)
            downsampled = self.downsample_convs[key](pyramid[stride // 2])
            merged = torch.cat([downsampled, pyramid[stride]], 1)
            pyramid[stride] = self.bottom_up_blocks[key](merged)
        return pyramid
