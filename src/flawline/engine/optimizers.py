"""Which parameters are trained, and by which optimizer."""

from typing import Any

import torch
from torch import nn

from flawline.config.train import TrainParams
from flawline.engine.muon import Muon
from flawline.models.detector import Detector

_ADAM_BETA2 = 0.999
_MAX_IMAGE_CHANNELS = 3  # a layer with no more inputs is the stem, which Muon does not train


def freeze_backbone(model: Detector, params: TrainParams) -> None:
    """Freeze the first `params.frozen_layers` convolutions, each with its batch norm.

    A randomly initialized backbone is not frozen.
    """
    is_random = params.backbone_weights == "random" and not params.start_from
    frozen_count = 0 if is_random else params.frozen_layers
    convolution_count = 0
    for layer in model.backbone.modules():
        if isinstance(layer, nn.Conv2d):
            convolution_count += 1
        for parameter in layer.parameters(recurse=False):
            parameter.requires_grad_(frozen_count == 0 or convolution_count > frozen_count)


def create_optimizers(model: Detector, params: TrainParams) -> list[torch.optim.Optimizer]:
    """Return SGD or Adam, or else Muon for the hidden weight matrices and AdamW for the rest."""
    learning_rate, momentum = params.learning_rate, params.momentum
    betas = (momentum, _ADAM_BETA2)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if params.optimizer == "muon":
        matrices = dict.fromkeys(
            layer.weight
            for layer in model.get_hidden_layers()
            if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1)
            if layer.weight.shape[1] > _MAX_IMAGE_CHANNELS
        )
        other_parameters = [parameter for parameter in parameters if parameter not in matrices]
        return [
            Muon(list(matrices), learning_rate, params.weight_decay, momentum),
            torch.optim.AdamW(other_parameters, learning_rate, betas, weight_decay=0, fused=True),
        ]
    weights = [parameter for parameter in parameters if parameter.ndim > 1]
    biases_and_scales = [parameter for parameter in parameters if parameter.ndim == 1]
    groups: list[dict[str, Any]] = [
        {"params": weights, "weight_decay": params.weight_decay},
        {"params": biases_and_scales},
    ]
    if params.optimizer == "sgd":
        return [torch.optim.SGD(groups, learning_rate, momentum, fused=True)]
    return [torch.optim.Adam(groups, learning_rate, betas, fused=True)]
