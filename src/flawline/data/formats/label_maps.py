"""Files that name the values of masks: CVAT's labelmap.txt and labelme2voc's class_names.txt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.data.formats.documents import read_lines
from flawline.data.formats.mask_decoding import encode_color
from flawline.data.formats.types import LabelError, parse_class_name
from flawline.utils.errors import FlawlineError

_COLOR_MAP = "labelmap.txt"
_NAME_LISTS = ("class_names.txt", "label_names.txt", "classes.txt", "labels.txt")
_COLOR_ROW = re.compile(r"([^:]+):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(?::.*)?")
_BACKGROUND = re.compile("_*background_*", re.I)
_IGNORED = re.compile("_*(ignored?|void)_*", re.I)


@dataclass(frozen=True)
class LabelMap:
    """The meaning of mask values.

    Attributes:
        file: The file that defines them.
        names: The class name by mask value, or None for pixels to ignore.
        background: The mask value of the background.
        has_colors: Whether the values include colours, so that a mask's palette is resolved.
    """

    file: Path
    names: dict[int, str | None]
    background: int = 0
    has_colors: bool = False


def read_label_maps(files: Sequence[Path]) -> dict[Path, LabelMap]:
    """Return the label map of each directory that has one."""
    label_maps: dict[Path, LabelMap] = {}
    for file in files:
        try:
            if file.name.lower() == _COLOR_MAP:
                label_maps[file.parent] = _read_color_map(file)
            elif file.name.lower() in _NAME_LISTS:
                names = [name for name in read_lines(file) if name and name != "__ignore__"]
                # Without the background, the list may number its classes from 0 or from 1.
                if names and _BACKGROUND.fullmatch(names[0]):
                    names_by_index = dict(enumerate(map(_parse_name, names)))
                    label_maps.setdefault(file.parent, LabelMap(file, names_by_index))
        except LabelError as error:
            raise FlawlineError(f"{file}: {error}") from None
    return label_maps


def _parse_name(name: str) -> str | None:
    """Return the class name, or None for the background and for ignored pixels."""
    is_class = not (_BACKGROUND.fullmatch(name.strip()) or _IGNORED.fullmatch(name.strip()))
    return parse_class_name(name) if is_class else None


def _read_color_map(file: Path) -> LabelMap:
    names_by_color = {}
    background = 0
    for line_number, line in enumerate(read_lines(file), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := _COLOR_ROW.fullmatch(line)):
            raise LabelError(
                f"line {line_number} is not a CVAT label map row. Write it as `crack:250,50,83::`."
            )
        value = encode_color(*map(int, match.groups()[1:]))
        if value in names_by_color:
            raise LabelError(
                f"line {line_number} repeats an earlier colour, so the masks cannot distinguish "
                "the two labels. Give each label a different colour, and export again."
            )
        names_by_color[value] = _parse_name(match[1])
        if _BACKGROUND.fullmatch(match[1].strip()):
            background = value
    # Masks that are exported without colours hold row indices.
    names_by_index = dict(enumerate(names_by_color.values()))
    return LabelMap(file, names_by_index | names_by_color, background, has_colors=True)
