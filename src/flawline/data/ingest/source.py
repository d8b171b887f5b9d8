"""The source that `ingest.data` names: a directory, a zip file, an S3 prefix or the sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flawline.config.params import SAMPLE_FILE
from flawline.data.ingest.archive import is_zip, open_archive
from flawline.utils.errors import FlawlineError
from flawline.utils.locations import is_s3, open_local_copy


def is_sample(path: Path) -> bool:
    """Return whether `path` names the settings file of the synthetic sample."""
    return path.name == SAMPLE_FILE


@contextmanager
def open_source(location: str) -> Iterator[Path]:
    """Yield a local path of the data at `location`, downloaded and extracted where necessary."""
    with open_local_copy(location) as local_path, open_archive(local_path) as root:
        yield root


def check_source(location: str, artifacts_directory: Path) -> None:
    """Raise if a local `location` does not exist, or overlaps `artifacts_directory`."""
    if is_s3(location):
        return
    path = Path(location)
    exists = path.is_file() if is_sample(path) else path.is_dir() or is_zip(path)
    if not exists:
        raise FlawlineError(
            f"ingest.data: {path} is not a directory. Set it to the directory with the images and "
            f"their labels, a zip file of it, an s3:// prefix, or {SAMPLE_FILE} for generated "
            "images."
        )
    path = path.resolve()
    artifacts_directory = artifacts_directory.resolve()
    if artifacts_directory.is_relative_to(path) or path.is_relative_to(artifacts_directory):
        raise FlawlineError(
            f"ingest.data: {path} overlaps {artifacts_directory}, which the pipeline overwrites. "
            "Keep the data and the workspace in separate directories."
        )
