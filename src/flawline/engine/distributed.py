"""The process group of data-parallel training. A single process needs none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from flawline.utils.distributed import get_world_size

RENDEZVOUS_FILE_VARIABLE = "FLAWLINE_RENDEZVOUS_FILE"

# Ranks above 0 block in a broadcast while rank 0 exports and quantizes.
_PROCESS_GROUP_TIMEOUT = timedelta(hours=12)


def get_rank() -> int:
    """Return this process's index among the training processes."""
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def join_process_group() -> Iterator[None]:
    """Run the block as a member of the process group that torchrun's variables describe."""
    rendezvous_file = os.environ.get(RENDEZVOUS_FILE_VARIABLE)
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo",
        init_method=f"file://{rendezvous_file}" if rendezvous_file else "env://",
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
        timeout=_PROCESS_GROUP_TIMEOUT,
    )
    yield
    distributed.destroy_process_group()


def broadcast_object(value: Any = None) -> Any:
    """Return rank 0's picklable `value` on every rank. Every rank must call this."""
    values = [value]
    if get_world_size() > 1:
        distributed.broadcast_object_list(values, device=torch.device("cpu"))
    return values[0]


def wrap_data_parallel(module: nn.Module) -> nn.Module:
    """Return a wrapper that averages the gradients over the ranks, or `module` if there is one."""
    if get_world_size() == 1:
        return module
    # static_graph permits unused parameters, which some backbones have.
    return DistributedDataParallel(module, broadcast_buffers=False, static_graph=True)
