"""Directory traversal and content hashes."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from flawline.utils.errors import FlawlineError
from flawline.utils.limits import MAX_DIRECTORY_DEPTH


def walk_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root` in a deterministic order, following symlinks.

    Hidden files and directories, such as `._a.jpg`, and `__MACOSX` are skipped.

    Raises:
        FlawlineError: A directory is unreadable, or nested deeper than MAX_DIRECTORY_DEPTH.
    """
    visited: set[str] = set()
    for directory, subdirectories, file_names in os.walk(
        root, onerror=_raise_listing_error, followlinks=True
    ):
        real_path = os.path.realpath(directory)
        if real_path in visited:  # a symlink to an ancestor would recurse forever
            subdirectories.clear()
            continue
        visited.add(real_path)
        depth = directory.count(os.sep) - str(root).count(os.sep)
        if depth > MAX_DIRECTORY_DEPTH:
            raise FlawlineError(
                f"{directory} is nested {depth} directories deep, and the limit is "
                f"{MAX_DIRECTORY_DEPTH}. Move it closer to {root}."
            )
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith((".", "__MACOSX"))
        )
        parent = Path(directory)
        yield from (parent / name for name in sorted(file_names) if not name.startswith("."))


def list_named_files(source: Path) -> list[tuple[str, Path]]:
    """Return (relative POSIX path, path) for each file under the directory `source`.

    If `source` is a file, it is the only item, and its relative path is "".
    """
    if not source.is_dir():
        return [("", source)]
    return [(path.relative_to(source).as_posix(), path) for path in walk_files(source)]


def _raise_listing_error(error: OSError) -> None:
    raise FlawlineError(
        f"{error.filename} cannot be listed ({error.strerror}). Check its permissions."
    )


def compute_fingerprint(*inputs: Path | str) -> str:
    """Return the SHA-256 hex digest of `inputs`, in their order.

    A string contributes its text. A file or directory contributes its content and not its path.
    `__pycache__` is ignored.
    """
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(hashlib.sha256(os.fsencode(item)).digest())
            continue
        for path in walk_files(item) if item.is_dir() else [item]:
            if path.parent.name != "__pycache__":
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
