"""The exception type for user-facing errors."""

import re


class FlawlineError(Exception):
    """Invalid input or configuration. The message names the file or key, and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_passwords(message))


def redact_passwords(text: str) -> str:
    """Return `text` with `user:password@` removed from every URL.

    The password may contain slashes, as an S3 secret key does.
    """
    return re.sub(r"://([^/\s:@]*:(?!\d+/)[^\s]*|[^/\s]*)@", "://", text)


def check_format_version(version: object, max_version: int, source: object) -> None:
    """Raise FlawlineError, naming `source`, unless `version` is from 1 to `max_version`."""
    if version not in range(1, max_version + 1):
        raise FlawlineError(
            f"{source} has format version {version}, and this release reads up to {max_version}. "
            "Upgrade Flawline."
        )
