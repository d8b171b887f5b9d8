"""Network slimming, which removes the channels with the smallest batch-norm scales."""

import copy
import math

import torch_pruning
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn
from torch.utils.flop_counter import FlopCounterMode

from flawline.models.detector import Detector
from flawline.models.outputs import HeadOutput

_RECALIBRATION_BATCH_SIZE = 16
_CHANNEL_MULTIPLE = 16  # INT8 kernels process 16 channels at once, and are far slower otherwise


class _ProbedDetector(nn.Module):
    """A detector whose head is replaced by a probe convolution on each level, for tracing."""

    def __init__(self, model: Detector, example: Tensor) -> None:
        super().__init__()
        self.model = model
        features = model.extract_features(example).values()
        self.probes = nn.ModuleList(nn.Conv2d(feature.shape[1], 1, 1) for feature in features)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.model.extract_features(images).values()
        return [probe(feature) for probe, feature in zip(self.probes, features, strict=True)]


def has_batch_norm(model: Detector) -> bool:
    """Return whether `model` has the layers by whose scales pruning ranks channels and blocks."""
    return any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())


def prune_channels(
    model: Detector, example: Tensor, ratio: float, max_unpruned_channels: int = 0
) -> Detector:
    """Return a copy of `model` in which each layer has lost about `ratio` of its channels.

    Convolutions with at most `max_unpruned_channels` outputs are not pruned. Torch-Pruning traces
    the input `example` (B, H, W, C) to find the layers that must lose a channel together.
    """
    model = copy.deepcopy(model).eval().requires_grad_()
    traced_model: nn.Module = model
    probes: set[nn.Module] = set()
    # A head that shares layers between levels, or flattens regions, needs all its input channels.
    if not model.head.capabilities.supports_input_pruning:
        traced_model = _ProbedDetector(model, example)
        probes = set(traced_model.probes)
    narrow_convs = [
        layer
        for layer in model.modules()
        if isinstance(layer, nn.Conv2d) and layer.out_channels <= max_unpruned_channels
    ]
    # Each layer is ranked separately: the next batch norm cancels a layer's overall scale, so the
    # scales of different layers are not comparable.
    pruner = torch_pruning.pruner.BasePruner(
        traced_model,
        example,
        importance=torch_pruning.importance.BNScaleImportance(),
        pruning_ratio=ratio,
        round_to=_CHANNEL_MULTIPLE,
        ignored_layers=[model.head, *probes, *narrow_convs],
        output_transform=None if probes else _list_output_tensors,
    )
    for group in pruner.step(interactive=True):
        if probes.isdisjoint(dependency.target.module for dependency, _ in group):
            group.prune()
    return model


def _list_output_tensors(output: HeadOutput) -> list[Tensor]:
    return [value for value in vars(output).values() if isinstance(value, Tensor)]


def recalibrate_batch_norm(model: Detector, images: Tensor) -> Detector:
    """Return a copy of `model` with batch-norm statistics measured on `images` (N, H, W, C).

    Pruning invalidates the statistics from training.
    """
    model = copy.deepcopy(model)
    update_bn(images.tensor_split(math.ceil(len(images) / _RECALIBRATION_BATCH_SIZE)), model)
    return model


def count_flops(model: Detector, example: Tensor) -> int:
    """Return the FLOPs of a forward pass on `example`. A multiply-add counts as two."""
    with FlopCounterMode(display=False) as counter:
        model(example)
    return counter.get_total_flops()
