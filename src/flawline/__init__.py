"""Flawline trains, evaluates and registers a surface-defect detector from labelled images."""

import os
from typing import TYPE_CHECKING

from flawline.utils.errors import FlawlineError

if TYPE_CHECKING:
    from flawline.api import Inspector

__all__ = ["FlawlineError", "Inspector"]

# Some of our libraries report usage as soon as they are imported, so this cannot wait.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)


def __getattr__(name: str) -> object:
    # Imported on first use, so that `flawline --help` does not load OpenCV and ONNX Runtime.
    if name == "Inspector":
        from flawline.api import Inspector

        return Inspector
    raise AttributeError(f"module 'flawline' has no attribute {name!r}")
