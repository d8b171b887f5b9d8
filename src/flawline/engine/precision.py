"""Mixed precision, on the hardware that is faster with it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from flawline.engine.hardware import get_fast_matmul_dtype


def select_training_dtype(device: torch.device, mixed_precision: bool) -> torch.dtype:
    """Return the autocast dtype. Without native bfloat16, a GPU uses float16 and a CPU float32."""
    if not mixed_precision:
        return torch.float32
    dtype = get_fast_matmul_dtype(device)
    return torch.float16 if device.type == "cuda" and dtype == torch.float32 else dtype


@contextmanager
def autocast_context(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """Run the block under autocast to `dtype`, or without autocast if that is float32."""
    is_enabled = dtype != torch.float32
    fallback = _Float32ConvolutionMode() if is_enabled and device.type == "cpu" else nullcontext()
    with torch.autocast(device.type, dtype if is_enabled else None, is_enabled), fallback:
        yield


class _Float32ConvolutionMode(TorchFunctionMode):
    """Runs in float32 the convolutions whose bfloat16 gradients are slow or wrong on a CPU."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if function is not torch.conv2d or not _needs_float32(*args):
            return function(*args, **kwargs or {})
        with torch.autocast("cpu", enabled=False):
            return function(args[0].float(), *args[1:]).to(args[0].dtype)


def _needs_float32(
    features: Tensor,
    kernel: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> bool:
    """Return whether `torch.conv2d` with these arguments must not run in bfloat16 on a CPU."""
    is_grouped = groups != 1  # its backward pass takes many times as long
    # oneDNN can return wrong gradients for a feature map that is smaller than the kernel.
    is_kernel_larger = min(features.shape[2:]) < max(kernel.shape[2:])
    return is_grouped or is_kernel_larger
