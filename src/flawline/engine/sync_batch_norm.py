"""Batch norm over the examples of all ranks, so that their number does not change the model.

CUDA uses torch's SyncBatchNorm. That does not run on a CPU, which has an implementation here.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any, TypeVar

import torch
from timm.layers.norm_act import convert_sync_batchnorm
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from flawline.utils.distributed import all_reduce_mean, get_world_size

_Module = TypeVar("_Module", bound=nn.Module)


def synchronize_batch_norm(
    module: _Module, device: torch.device
) -> tuple[_Module, Callable[[], AbstractContextManager[object]]]:
    """Return the module to train in place of `module`, and the context for its forward pass."""
    if get_world_size() == 1:
        return module, nullcontext
    if device.type == "cuda":
        return create_sync_batch_norm_replica(module), nullcontext
    return module, _CpuSyncBatchNormMode


def create_sync_batch_norm_replica(module: _Module) -> _Module:
    """Return a copy of `module` with SyncBatchNorm layers that shares its parameters and buffers.

    Training the replica trains `module`, which keeps the BatchNorm2d layers that pruning and
    export need. `module` must already be on its device.
    """
    tensors = {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())}
    # torch's own conversion would drop the activation inside timm's BatchNormAct2d.
    return convert_sync_batchnorm(copy.deepcopy(module, memo=tensors))


class _CpuSyncBatchNormMode(TorchFunctionMode):
    """A context in which every BatchNorm2d in training mode uses the statistics of all ranks."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if function is nn.functional.batch_norm:
            function = _apply_sync_batch_norm
        return function(*args, **kwargs or {})


def _apply_sync_batch_norm(
    features: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    """Replace `functional.batch_norm` for `features` (B, C, H, W) of one shape on all ranks."""
    if not training:
        return nn.functional.batch_norm(features, running_mean, running_var, weight, bias, eps=eps)
    local_variance, local_mean = torch.var_mean(features.float(), (0, 2, 3), correction=0)
    local_variance, local_mean = local_variance.double(), local_mean.double()
    mean, mean_square = all_reduce_mean(torch.stack([local_mean, local_variance + local_mean**2]))
    mean, variance = mean.float(), (mean_square - mean**2).float()
    with torch.no_grad():
        value_count = get_world_size() * features[:, 0].numel()
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * value_count / (value_count - 1), momentum)
    scale = weight * (variance + eps).rsqrt()
    shift = bias - mean * scale
    return torch.addcmul(shift[:, None, None], features, scale[:, None, None]).to(features)
