"""The default neck. It has only plain convolutions, which train fast and quantize well."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from flawline.models.priors import FeaturePyramid


def _create_conv_bn(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels))


class NarrowNeck(nn.Module):
    """A top-down feature pyramid with few channels."""

    def __init__(
        self, in_channels: dict[int, int], out_channels: dict[int, int], global_context: bool
    ) -> None:
        """Channel counts are by ascending stride. `global_context` adds pooled top features."""
        super().__init__()
        max_stride = max(in_channels)
        # Keyed by stride, so that weights transfer to a model with other levels.
        self.lateral_convs = nn.ModuleDict()
        for stride, channels in out_channels.items():
            self.lateral_convs[str(stride)] = _create_conv_bn(in_channels[stride], channels, 1)
        self.output_convs = nn.ModuleDict()
        for stride, channels in out_channels.items():
            self.output_convs[str(stride)] = _create_conv_bn(channels, channels, 3)
        self.context_conv = (
            nn.Conv2d(in_channels[max_stride], out_channels[max_stride], 1)
            if global_context
            else None
        )
        self.reduce_convs = nn.ModuleDict()
        for stride, channels in out_channels.items():
            if channels < out_channels[max_stride]:
                upper_channels = out_channels[2 * stride]
                self.reduce_convs[str(stride)] = _create_conv_bn(upper_channels, channels, 1)

    def forward(self, features: Sequence[Tensor]) -> FeaturePyramid:
        # Whether a texture is a defect depends on the appearance of the rest of the surface.
        context = None
        if self.context_conv is not None:
            context = self.context_conv(functional.adaptive_avg_pool2d(features[-1], 1))
        pyramid: FeaturePyramid = {}
        for key, feature in reversed(list(zip(self.lateral_convs, features, strict=True))):
            stride = int(key)
            merged = self.lateral_convs[key](feature)
            upper_level = pyramid.get(2 * stride)
            if key in self.reduce_convs:
                upper_level = self.reduce_convs[key](upper_level)  # it already has the context
            elif context is not None:
                merged = merged + context
            if upper_level is not None:
                merged = merged + functional.interpolate(upper_level, scale_factor=2.0)
            pyramid[stride] = functional.relu(self.output_convs[key](merged))
        return pyramid
