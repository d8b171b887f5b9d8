"""Necks: from the backbone's feature maps, by ascending stride, to a feature pyramid."""

from typing import Any

from torch import nn

from flawline.models.necks.fusion import FusionNeck
from flawline.models.necks.narrow import NarrowNeck
from flawline.models.necks.standard import DirectNeck, FpnNeck
from flawline.models.necks.yolo import PanNeck, YoloNeck
from flawline.models.spec import DetectorSpec

_NECK_CLASSES: dict[str, Any] = {
    "yolo": YoloNeck,
    "pan": PanNeck,
    "fpn": FpnNeck,
    "fusion": FusionNeck,
    "direct": DirectNeck,
}


def create_neck(
    spec: DetectorSpec, in_channels: dict[int, int]
) -> tuple[nn.Module, dict[int, int]]:
    """Return the neck of `spec` and its output channel counts. Channel counts are by stride."""
    if spec.network.neck == "narrow":
        out_channels = {
            stride: spec.width // 2 if spec.is_lightweight_level(stride) else spec.width
            for stride in in_channels
        }
        return NarrowNeck(in_channels, out_channels, spec.global_context), out_channels
    neck = _NECK_CLASSES[spec.network.neck](in_channels, spec.width)
    return neck, neck.out_channels
