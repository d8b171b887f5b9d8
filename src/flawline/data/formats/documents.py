"""Annotation files as XML, JSON or text. An invalid or oversized file raises LabelError."""

import json
from pathlib import Path
from typing import Any

from lxml import etree

from flawline.data.formats.types import LabelError
from flawline.imaging.decode import read_file
from flawline.utils.limits import MAX_LABEL_BYTES, MAX_TEXT_BYTES

_PREFIX_BYTES = 1_000_000


def _read_bytes(file: Path, max_bytes: int) -> bytes:
    if file.exists() and file.stat().st_size > max_bytes:
        raise LabelError(
            f"it has {file.stat().st_size / 10**6:.1f} MB, and the limit is "
            f"{max_bytes // 10**6} MB. Split it, or move it out of the data."
        )
    return read_file(file)


def read_xml(file: Path) -> etree._Element:
    """Return the root element. Entities are rejected, since they can expand or read files."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(_read_bytes(file, MAX_LABEL_BYTES).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise LabelError(
            f"it is not valid XML ({error.msg}). Correct it, or export it again as UTF-8."
        ) from None
    if next(root.iter(etree.Entity), None) is not None or _declares_entities(root):
        raise LabelError(
            "it uses XML entities, which are not allowed. Export it without a DOCTYPE."
        )
    return root


def _declares_entities(root: Any) -> bool:
    declarations = root.getroottree().docinfo.internalDTD
    return declarations is not None and bool(declarations.entities())


def read_json(file: Path) -> Any:
    """Return the parsed content of a JSON file."""
    try:
        return json.loads(_read_bytes(file, MAX_LABEL_BYTES))
    except (ValueError, RecursionError) as error:
        raise LabelError(
            f"it is not valid JSON ({error}). Correct it, or export it again as UTF-8."
        ) from None


def read_text(file: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return the content of a UTF-8 file, without any byte order mark."""
    try:
        return _read_bytes(file, max_bytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LabelError("it is not UTF-8 text. Save it as UTF-8.") from None


def read_lines(file: Path) -> list[str]:
    """Return the stripped lines of a UTF-8 file, including empty ones."""
    return [line.strip() for line in read_text(file).splitlines()]


def read_prefix(file: Path) -> str:
    """Return the start of any file as text, for matching ASCII names. Never raises."""
    try:
        with file.open("rb") as stream:
            return stream.read(_PREFIX_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    except OSError:
        return ""
