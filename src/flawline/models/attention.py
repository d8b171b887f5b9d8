"""Squeeze-and-excitation, added to a backbone that was pretrained without it."""

from typing import Any

from torch import Tensor, nn
from torchvision.ops import SqueezeExcitation

_REDUCTION = 16


class _ScaledSigmoid(nn.Module):
    """A gate from 0 to 2, so that zero logits leave the pretrained features unchanged."""

    def forward(self, logits: Tensor) -> Tensor:
        return 2 * logits.sigmoid()


def add_attention(backbone: Any) -> None:
    """Append squeeze-and-excitation to each stage of a timm `backbone` from stride 4 on, in place.

    It is inserted into the backbone, not applied to its outputs, so it affects the later stages.
    """
    for stage in backbone.feature_info.info:
        if stage["reduction"] < 4:
            continue
        channels, name = stage["num_chs"], stage["module"]
        if hasattr(backbone, name.replace(".", "_")):  # timm flattens most backbones
            name = name.replace(".", "_")
        attention = SqueezeExcitation(
            channels, max(8, channels // _REDUCTION), scale_activation=_ScaledSigmoid
        )
        for parameter in attention.fc2.parameters():
            nn.init.zeros_(parameter)
        backbone.set_submodule(name, nn.Sequential(backbone.get_submodule(name), attention))
