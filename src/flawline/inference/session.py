"""ONNX Runtime sessions, which start on the requested device or raise."""

import os
from pathlib import Path
from typing import Literal

import onnxruntime

from flawline.structures.geometry import Size
from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import count_usable_cores

Device = Literal["cpu", "cuda", "tensorrt"]

# Each provider falls back to the later ones for the operators that it does not support.
_PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_LOG_LEVEL_ERROR = 3


def open_session(
    model_file: Path, threads: int = 0, input_size: Size | None = None, device: Device = "cpu"
) -> onnxruntime.InferenceSession:
    """Return a session for the ONNX model in `model_file`.

    Args:
        threads: The number of intra-op threads. 0 uses every core that the process may use.
        input_size: The size of every input, if it is fixed, which allows more optimizations.

    Raises:
        FlawlineError: The model does not load, or `device` is not available.
    """
    if device not in _PROVIDERS:
        raise FlawlineError(f"device is {device!r}. Choose cpu, cuda or tensorrt.")
    providers = list(_PROVIDERS.values())[list(_PROVIDERS).index(device) :]
    if providers[0] not in onnxruntime.get_available_providers():
        raise FlawlineError(
            f"The device {device} needs {providers[0]}, which the installed ONNX Runtime does not "
            "have. Install onnxruntime-gpu instead of onnxruntime."
        )
    options = onnxruntime.SessionOptions()
    if input_size:
        options.add_free_dimension_override_by_name("width", input_size[0])
        options.add_free_dimension_override_by_name("height", input_size[1])
    # ONNX Runtime's default thread count ignores the process's CPU affinity.
    is_pinned = count_usable_cores() != os.cpu_count()
    options.intra_op_num_threads = threads or (count_usable_cores() if is_pinned else 0)
    options.log_severity_level = _LOG_LEVEL_ERROR
    try:
        session = onnxruntime.InferenceSession(model_file.read_bytes(), options, providers)
    except Exception as error:  # ONNX Runtime's exceptions have no common base class
        raise FlawlineError(
            f"{model_file} does not load ({error}). Copy the bundle again."
        ) from error
    if session.get_providers()[0] != providers[0]:  # ONNX Runtime has fallen back to a slower one
        raise FlawlineError(
            f"ONNX Runtime could not start {providers[0]} for the device {device}. "
            "Check its GPU libraries."
        )
    return session
