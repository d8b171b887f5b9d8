"""The collective operations that losses need. In a single process they are the identity."""

from typing import Any

import torch
from torch import Tensor, distributed


def get_world_size() -> int:
    """Return the number of training processes."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def all_reduce_mean(value: Tensor) -> Tensor:
    """Return the mean of `value` over the ranks, with its gradient. Every rank must call this."""
    return _AllReduceMean.apply(value) if get_world_size() > 1 else value


class _AllReduceMean(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor) -> Tensor:
        total = value.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total / get_world_size()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _AllReduceMean.forward(context, gradients[0])
