"""SHA-256 checksums of a bundle's files and of the values in its manifest."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flawline.utils.errors import FlawlineError


def hash_values(values: dict[str, Any]) -> str:
    """Return the checksum of `values`, which ignores a file's indentation and line endings."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def hash_files(directory: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the checksum of each of `names` that exists in `directory`."""
    return {name: _hash_file(directory / name) for name in names if (directory / name).is_file()}


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify_checksum(path: Path, actual: str | None, expected: str | None) -> None:
    """Raise FlawlineError for `path` if the checksums differ. None stands for a missing one."""
    if actual != expected:
        raise FlawlineError(
            f"{path} is damaged, edited or from another bundle: its checksum is "
            f"{(actual or 'missing')[:12]}, and the bundle records {(expected or 'none')[:12]}. "
            "Copy the bundle again."
        )
