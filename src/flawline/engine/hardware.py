"""Device selection, and the settings that depend on the hardware."""

import ctypes
import functools
import platform

import torch

from flawline.engine.distributed import get_rank
from flawline.utils.distributed import get_world_size
from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import count_usable_cores

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_MALLOC_THRESHOLD_BYTES = 1 << 30
_MAX_LOADER_WORKERS = 16  # each holds a batch in shared memory


def select_device(requested_device: str) -> torch.device:
    """Return this rank's device for `train.device` (auto, cpu or cuda), and make a GPU current."""
    if requested_device == "cuda" and not torch.cuda.is_available():
        raise FlawlineError("train.device is cuda, but torch finds no GPU. Set it to auto or cpu.")
    if requested_device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    gpu_count = torch.cuda.device_count()
    if gpu_count < get_world_size():
        raise FlawlineError(
            f"The process count is {get_world_size()}, but the GPU count is {gpu_count}, and each "
            f"process needs a GPU. Set --processes to at most {gpu_count}."
        )
    torch.cuda.set_device(get_rank())
    return torch.device("cuda", get_rank())


@functools.cache
def get_fast_matmul_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` has it natively, or else float32, which beats its emulation."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def count_loader_workers(device: torch.device) -> int:
    """Return the number of loader processes per rank. CPU training needs every core itself."""
    if device.type != "cuda":
        return 0
    free_core_count = count_usable_cores() // get_world_size() - 1
    return max(0, min(_MAX_LOADER_WORKERS, free_core_count))


def retain_freed_memory() -> None:
    """Stop glibc from returning freed activations to the kernel, which causes page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MALLOC_THRESHOLD_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _MALLOC_THRESHOLD_BYTES)
