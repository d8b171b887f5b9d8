"""DAGM's `Label/Labels.txt`: a version line, then `id is_defective image 0 mask` per image."""

import re
from pathlib import Path

from flawline.data.formats.documents import read_lines, read_prefix
from flawline.data.formats.types import DEFAULT_CLASS, Annotation, LabelError

_ROW = re.compile(r"^\d+[ \t,;]+([01])[ \t,;]+([^\s,;]+\.[a-z]+)[ \t,;]+\d", re.I | re.M)


def is_label_list(file: Path) -> bool:
    """Return whether `file` has DAGM's file name and row format."""
    if file.name.lower() != "labels.txt":
        return False
    return any(_ROW.match(line) for line in read_prefix(file).splitlines())


def read_annotations(file: Path) -> list[Annotation]:
    """Return image-level labels. The masks beside `file` locate the defects."""
    annotations = []
    for line_number, line in enumerate(read_lines(file), 1):
        if match := _ROW.match(line):
            tags = [DEFAULT_CLASS] if match[1] == "1" else []
            annotations.append(Annotation(file, [match[2]], None if tags else [], tags=tags))
        elif line and annotations:
            raise LabelError(
                f"line {line_number} is not a DAGM row. Write the id, 0 or 1, the image's name, "
                "0 and the mask's name, separated by tabs."
            )
    return annotations
