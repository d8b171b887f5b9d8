"""The public `Inspector`, which adds S3 and MLflow's registry to `inference`."""

from pathlib import Path
from typing import Self

from flawline.inference.inspector import BundleInspector
from flawline.inference.session import Device
from flawline.tracking.model_source import is_registered, open_bundle


class Inspector(BundleInspector):
    """Inspects images with a model. Create it with `load`, and call it with an image."""

    @classmethod
    def load(cls, model: str | Path, threads: int = 0, device: Device = "cpu") -> Self:
        """Return an inspector for `model`.

        Args:
            model: A bundle directory, an `s3://` prefix or a `models:/` name.
            threads: The number of CPU threads for one image. 0 uses every core.
            device: "cpu", "cuda" or "tensorrt".

        Raises:
            FlawlineError: The model is missing or damaged, or `device` is not available.
        """
        version = None
        if is_registered(model):
            from flawline.tracking.registry import resolve_model_uri

            name, version = resolve_model_uri(str(model))  # once, since an alias may move
            model = f"models:/{name}/{version}"
        with open_bundle(model) as directory:
            inspector = cls.from_bundle(directory, threads, device)
        inspector.version = version
        return inspector
