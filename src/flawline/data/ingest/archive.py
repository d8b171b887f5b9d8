"""Extraction of a zip file, within the size and depth limits."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from flawline.utils.errors import FlawlineError
from flawline.utils.limits import MAX_DIRECTORY_DEPTH, MAX_ZIP_ENTRIES, MAX_ZIP_EXPANSION
from flawline.utils.locations import rewrite_error_paths

_ALWAYS_ALLOWED_BYTES = 10**9  # MAX_ZIP_EXPANSION applies only above this extracted size


def is_zip(path: Path) -> bool:
    """Return whether `path` is an existing file with the extension `.zip`."""
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def open_archive(path: Path) -> Iterator[Path]:
    """Yield a temporary directory with the content of the zip file `path`, or else `path`."""
    if not is_zip(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        try:
            with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
                members = archive.infolist()
                _check_extracted_size(path, members, shutil.disk_usage(temporary_directory).free)
                for member in members:
                    # PowerShell writes backslashes.
                    member.filename = member.filename.replace("\\", "/")
                    _check_member_path(path, member.filename)
                archive.extractall(temporary_directory, members)
        except UnicodeDecodeError:
            raise FlawlineError(
                f"The file names in {path} are not UTF-8. Extract it, and use the directory."
            ) from None
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise FlawlineError(
                f"{path} cannot be extracted ({error}). Copy it again, or use a directory."
            ) from None
        with rewrite_error_paths(Path(temporary_directory), str(path)):
            yield Path(temporary_directory)


def _check_extracted_size(path: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    """Check the stated sizes, which suffices because zipfile extracts no more than is stated."""
    size = sum(member.file_size for member in members)
    if size > max(_ALWAYS_ALLOWED_BYTES, MAX_ZIP_EXPANSION * path.stat().st_size):
        raise FlawlineError(
            f"{path} would expand to {size / 1e9:.1f} GB, over the limit of {MAX_ZIP_EXPANSION} "
            "times its size. If you trust it, extract it and use the directory."
        )
    if size > free_bytes:
        raise FlawlineError(
            f"{path} would expand to {size / 1e9:.1f} GB, but the temporary directory has "
            f"{free_bytes / 1e9:.1f} GB free. Extract it elsewhere, and use that directory."
        )
    if len(members) > MAX_ZIP_ENTRIES:
        raise FlawlineError(
            f"{path} contains {len(members)} files, and the limit is {MAX_ZIP_ENTRIES}. "
            "Extract it, and use the directory."
        )


def _check_member_path(path: Path, member_name: str) -> None:
    member_path = PurePosixPath(member_name)
    if member_path.is_absolute() or ".." in member_path.parts:
        raise FlawlineError(
            f"{path} contains {member_name[:200]!r}, which points outside the archive. "
            "Create the zip file again with relative paths."
        )
    if len(member_path.parts) > MAX_DIRECTORY_DEPTH:
        raise FlawlineError(
            f"{path} contains {member_name[:200]!r}, which has {len(member_path.parts)} path "
            f"components, and the limit is {MAX_DIRECTORY_DEPTH}. Create the zip file again."
        )
