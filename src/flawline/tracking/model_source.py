"""Resolution of a model's address: a directory, an `s3://` prefix or a `models:/` name."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flawline.inference.bundle import MANIFEST_FILE
from flawline.utils.errors import FlawlineError
from flawline.utils.locations import open_local_copy


def is_registered(model: str | Path) -> bool:
    """Return whether `model` names a version in MLflow's registry."""
    return str(model).startswith("models:/")


@contextmanager
def open_bundle(model: str | Path) -> Iterator[Path]:
    """Yield the bundle directory of `model`. A download is deleted when the block ends."""
    if is_registered(model):
        from flawline.tracking.registry import download_bundle  # a directory needs no MLflow

        with tempfile.TemporaryDirectory() as temporary_directory:
            yield download_bundle(str(model), Path(temporary_directory))
        return
    with open_local_copy(model) as directory:
        if not (directory / MANIFEST_FILE).is_file():
            raise FlawlineError(
                f"{model} is not a bundle: it has no {MANIFEST_FILE}. Specify a directory such as "
                "artifacts/evaluate/model, or a name such as models:/flawline@challenger."
            )
        yield directory
