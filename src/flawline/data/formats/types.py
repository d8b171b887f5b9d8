"""The annotation of one image, and the value parsers that all readers share."""

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from flawline.structures.polygons import Outline

Box = tuple[float, float, float, float]  # x0, y0, x1, y1

DEFAULT_CLASS = "defect"  # for formats that mark defects without naming them
MAX_RELATIVE_COORDINATE = 1.5  # a box may extend past its image, but not further than this


class LabelError(Exception):
    """An invalid annotation file, with the remedy. The caller adds the file's path."""


class UnsupportedFormatError(LabelError):
    """An annotation file of a format that is recognized but not read."""


class LabelledBox(NamedTuple):
    """One defect in an annotation."""

    class_name: str
    box: Box


class Shape(NamedTuple):
    """A defect's box and, if the file gives more than a box, its outline in the same unit."""

    box: Box
    outline: Outline | None = None


@dataclass
class Annotation:
    """What one file states about one image.

    Attributes:
        file: The annotation file.
        image_names: Candidate names of the image, in order of preference.
        objects: The defects. Empty for a good part, and None if the file states neither.
        size: The width and height of the image that the boxes were drawn on, if stated.
        is_relative: Whether the boxes are fractions of the image's size instead of pixels.
        subset: A name that may denote a split.
        tags: Image-level defect labels.
        tags_are_classes: Whether the file is a classification table.
        pending_reason: Why the user must act before the image can be used.
        exclusion_reason: Why the image belongs to no split.
        notes: Messages for the audit.
        outlines: The outlines by index in `objects`, in the unit of the boxes.
    """

    file: Path
    image_names: list[str]
    objects: list[LabelledBox] | None
    size: tuple[float, float] | None = None
    is_relative: bool = False
    subset: str = ""
    tags: list[str] = field(default_factory=list)
    tags_are_classes: bool = False
    pending_reason: str | None = None
    exclusion_reason: str | None = None
    notes: list[str] = field(default_factory=list)
    outlines: dict[int, Outline] = field(default_factory=dict)

    def add_object(self, class_name: str, shape: Shape) -> None:
        """Append a defect to `objects`, and record its outline if it has one."""
        self.objects = self.objects or []
        if shape.outline:
            self.outlines[len(self.objects)] = shape.outline
        self.objects.append(LabelledBox(class_name, shape.box))


def parse_float(value: Any, name: str) -> float:
    """Return `value` as a finite number. `name` identifies it in the error message."""
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except (TypeError, ValueError, OverflowError):
        pass
    description = "missing" if value in (None, "") else repr(value)[:40]
    raise LabelError(f"a box's {name} is {description}. It must be a number, such as 12.5.")


def parse_class_name(value: Any) -> str:
    """Return `value` as a stripped, non-empty name in Unicode's composed form."""
    if not isinstance(value, str | int) or not (name := str(value).strip()):
        raise LabelError("a box has no class name. Assign it a class.")
    return unicodedata.normalize("NFC", name)  # macOS stores accents decomposed


def parse_image_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return (width, height), or None for a missing or zero size, which some tools write."""
    try:
        size = float(width), float(height)
    except (TypeError, ValueError):
        return None
    return size if all(0 < side < math.inf for side in size) else None
