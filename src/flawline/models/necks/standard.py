"""The necks of the torchvision baselines."""

from collections.abc import Sequence

from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork

from flawline.models.priors import FeaturePyramid


def l2_normalize(feature: Tensor) -> Tensor:
    """Return `feature` (B, C, H, W) with a root mean square of 1 over each cell's channels."""
    return feature * (feature.float().square().mean(1, keepdim=True) + 1e-6).rsqrt()


class FpnNeck(nn.Module):
    """torchvision's feature pyramid network, with `width` channels at each level."""

    def __init__(self, in_channels: dict[int, int], width: int) -> None:
        super().__init__()
        self.out_channels = dict.fromkeys(in_channels, width)
        self.fpn = FeaturePyramidNetwork(list(in_channels.values()), width)

    def forward(self, features: Sequence[Tensor]) -> FeaturePyramid:
        return dict(self.fpn(dict(zip(self.out_channels, features, strict=True))))


class DirectNeck(nn.Module):
    """The backbone's features, normalized because VGG's differ a hundredfold between layers."""

    def __init__(self, in_channels: dict[int, int], width: int) -> None:
        super().__init__()
        self.out_channels = in_channels

    def forward(self, features: Sequence[Tensor]) -> FeaturePyramid:
        return dict(zip(self.out_channels, map(l2_normalize, features), strict=True))
