"""Pretrained feature extractors from timm."""

import logging
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from flawline.utils.errors import FlawlineError

BACKBONE_STRIDES = (4, 8, 16, 32)
# ImageNet's mean and standard deviation over all three channels, in grey levels.
PIXEL_MEAN = 114.0
PIXEL_STD = 58.0

# These libraries warn about the omitted classifier, and about every retry of a download.
for _logger_name in ("timm", "huggingface_hub.utils._http"):
    logging.getLogger(_logger_name).setLevel(logging.ERROR)


def normalize_images(images: Tensor) -> Tensor:
    """Return uint8 `images` (B, H, W, C), in grey or BGR, as a backbone's input (B, C, H, W)."""
    # Flattened, because ONNX Runtime's arithmetic is slow on a short last axis.
    pixels = ((images.flatten(1).float() - PIXEL_MEAN) / PIXEL_STD).view(images.shape)
    pixels = pixels.permute(0, 3, 1, 2)
    return pixels[:, [2, 1, 0]] if int(images.shape[3]) == 3 else pixels  # pretrained on RGB


def create_backbone(
    name: str,
    input_channels: int,
    min_stride: int,
    weights: str = "random",
    activation: str | None = None,
    max_stride: int = BACKBONE_STRIDES[-1],
) -> tuple[nn.Module, dict[int, int]]:
    """Return the timm model `name`, and its channel count at each stride in the given range.

    `weights` is "pretrained", "random" or a file's path. `activation` replaces the model's default.
    """
    if not timm.is_model(name):
        raise FlawlineError(
            f"train.backbone: timm has no model called {name!r}. "
            "Choose a name from timm.list_models(pretrained=True)."
        )
    strides = [stride for stride in BACKBONE_STRIDES if min_stride <= stride <= max_stride]
    options: dict[str, Any] = {
        "features_only": True,
        "in_chans": input_channels,
        "out_indices": tuple(BACKBONE_STRIDES.index(s) - len(BACKBONE_STRIDES) for s in strides),
    }
    if activation:
        options["act_layer"] = activation
    try:
        backbone: Any = timm.create_model(name, **options)
        actual_strides = backbone.feature_info.reduction()
    except (RuntimeError, AssertionError, IndexError, TypeError) as error:
        raise FlawlineError(
            f"train.backbone: {name} does not provide a feature pyramid ({error}). "
            "Choose a convolutional model."
        ) from error
    if actual_strides != strides:
        raise FlawlineError(
            f"train.backbone: {name} ends in strides {actual_strides}, but {strides} are required. "
            "Choose another model, such as resnet18."
        )
    if weights != "random":
        backbone = _load_pretrained_backbone(name, weights, options)
    return backbone, dict(zip(strides, backbone.feature_info.channels(), strict=True))


def _load_pretrained_backbone(name: str, weights: str, options: dict[str, Any]) -> nn.Module:
    """Return the timm model `name`, with weights from the hub or from the file `weights`."""
    is_download = weights == "pretrained"
    if not is_download and not Path(weights).is_file():
        raise FlawlineError(
            f"train.backbone_weights: the file {weights} does not exist. "
            "Set it to a file's path, to pretrained or to random."
        )
    overlay = None if is_download else {"file": weights}
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # the hub, its HTTP client and each file format raise other types
        error_type = type(error).__name__
        if is_download:
            raise FlawlineError(
                f"train.backbone: the weights of {name} could not be downloaded ({error_type}). "
                "Check the connection, or download the model's model.safetensors from "
                "huggingface.co/timm on another machine and set train.backbone_weights to its path."
            ) from error
        raise FlawlineError(
            f"train.backbone_weights does not contain weights for {name} ({error_type}). "
            "Set it to the model.safetensors of the model that train.backbone names."
        ) from error
