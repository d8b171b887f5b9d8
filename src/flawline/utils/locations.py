"""File operations on a location, which is a local path or an `s3://` URI.

boto3 is imported only when a location is in S3, so inference runs without it.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flawline.utils.errors import FlawlineError
from flawline.utils.files import compute_fingerprint, list_named_files

Location = str | Path


def is_s3(location: Location) -> bool:
    """Return whether `location` is an `s3://` URI."""
    return str(location).startswith("s3://")


@contextmanager
def _require_boto3() -> Iterator[None]:
    """Convert a failed import of `utils.s3` inside the block to a FlawlineError."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise FlawlineError(
            "Reading from S3 needs boto3. Install it, or use a local directory."
        ) from error


@contextmanager
def open_local_copy(location: Location) -> Iterator[Path]:
    """Yield a local path to `location`. An S3 download is deleted when the block exits."""
    if not is_s3(location):
        yield Path(location)
        return
    with _require_boto3():
        from flawline.utils.s3 import download_objects
    with tempfile.TemporaryDirectory() as temporary_directory:
        local_copy = download_objects(str(location), Path(temporary_directory))
        with rewrite_error_paths(local_copy, str(location).rstrip("/")):
            yield local_copy


@contextmanager
def rewrite_error_paths(local_copy: Path, original: str) -> Iterator[None]:
    """Replace the temporary path `local_copy` with `original` in the block's FlawlineErrors."""
    try:
        yield
    except FlawlineError as error:
        raise FlawlineError(str(error).replace(str(local_copy), original)) from None


def compute_content_hash(location: Location, cache_directory: Path | None = None) -> str:
    """Return a hex digest of the names and the content of the files at `location`.

    For S3, only the listing's sizes and ETags are read. With `cache_directory`, local files are
    read only if the metadata of any of them has changed.
    """
    if is_s3(location):
        with _require_boto3():
            from flawline.utils.s3 import require_objects
        objects = sorted(require_objects(str(location)).items())
        return compute_fingerprint(*(f"{name} {item.size} {item.etag}" for name, item in objects))
    files = list_named_files(Path(location))
    if Path(location).is_dir():  # a broken symlink or a FIFO has no content
        files = [(name, path) for name, path in files if path.is_file()]
    names_and_paths = [item for pair in files for item in pair]
    if not cache_directory:
        return compute_fingerprint(*names_and_paths)
    cache_file = cache_directory / compute_fingerprint(*(_format_metadata(*pair) for pair in files))
    if not cache_file.is_file():
        write_bytes(cache_file, compute_fingerprint(*names_and_paths).encode())
    return cache_file.read_text()


def _format_metadata(name: str, path: Path) -> str:
    """Return a file's cache key. It includes the ctime, since a tool may restore the mtime."""
    status = path.stat()
    return f"{name} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read_bytes(location: Location) -> bytes | None:
    """Return the content of the file at `location`, or None if it does not exist."""
    if is_s3(location):
        with _require_boto3():
            from flawline.utils.s3 import read_object
        return read_object(str(location))
    return Path(location).read_bytes() if Path(location).is_file() else None


def write_bytes(location: Location, content: bytes) -> None:
    """Write `content` to `location` atomically, creating its parent directories.

    After SIGKILL, a full disk or a power failure, the file has either the old or the new content.
    """
    if is_s3(location):
        with _require_boto3():
            from flawline.utils.s3 import write_object
        write_object(str(location), content)
        return
    path = Path(location)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = path.with_name(f"{path.name}.part")
    try:
        with temporary_file.open("wb") as file:
            if path.exists():
                shutil.copymode(path, temporary_file)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_file.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_file.unlink(missing_ok=True)


def remove_file(location: Location) -> None:
    """Delete the file at `location`, if it exists."""
    if is_s3(location):
        with _require_boto3():
            from flawline.utils.s3 import remove_object
        remove_object(str(location))
    else:
        Path(location).unlink(missing_ok=True)
