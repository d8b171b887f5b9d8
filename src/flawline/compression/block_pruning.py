"""Layer pruning, which removes whole residual blocks from the backbone."""

import copy
import math

import torch
from torch import Tensor, nn

from flawline.models.detector import Detector


def prune_blocks(model: Detector, example: Tensor, ratio: float) -> Detector:
    """Return a copy of `model` without the least important `ratio` of its residual blocks.

    A block's importance is the mean absolute scale of its last batch norm. `example` is an input
    (B, H, W, C) with which the blocks are identified.
    """
    model = copy.deepcopy(model).eval()
    blocks = find_residual_blocks(model, example) if ratio else {}
    importances = {
        name: _list_batch_norms(block)[-1].weight.abs().mean().item()
        for name, block in blocks.items()
    }
    for name in sorted(blocks, key=importances.__getitem__)[: math.floor(ratio * len(blocks))]:
        model.backbone.set_submodule(name, nn.Identity())
    return model


@torch.no_grad()
def find_residual_blocks(model: Detector, example: Tensor) -> dict[str, nn.Module]:
    """Return the backbone's blocks that have an identity shortcut, by qualified name.

    They are identified by their behaviour, because each timm family has a different class for them.
    """
    candidates = {
        f"{parent_name}.{name}": child
        for parent_name, parent in model.backbone.named_modules()
        if isinstance(parent, nn.Sequential)
        for name, child in parent.named_children()
        if _list_batch_norms(child)
    }
    inputs: dict[nn.Module, Tensor] = {}

    def record_input(module: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        inputs[module] = arguments[0]

    hooks = [module.register_forward_pre_hook(record_input) for module in candidates.values()]
    model.extract_features(example)
    for hook in hooks:
        hook.remove()
    blocks = {
        name: module
        for name, module in candidates.items()
        if module in inputs and _has_identity_shortcut(module, inputs[module])
    }
    # A stage that is only a sequence of residual blocks can pass the test too.
    return {
        name: block
        for name, block in blocks.items()
        if not any(other_name.startswith(f"{name}.") for other_name in blocks)
    }


def _has_identity_shortcut(block: nn.Module, example_input: Tensor) -> bool:
    """Return whether `block` is the identity once its last batch norm is zeroed."""
    block = copy.deepcopy(block)
    for parameter in _list_batch_norms(block)[-1].parameters():
        parameter.zero_()
    features = torch.ones_like(example_input)
    return torch.equal(block(features.clone()), features)


def _list_batch_norms(block: nn.Module) -> list[nn.BatchNorm2d]:
    return [layer for layer in block.modules() if isinstance(layer, nn.BatchNorm2d)]
