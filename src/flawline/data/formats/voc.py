"""Pascal VOC, as labelImg, roLabelImg and CVAT write it: one XML file per image."""

import math
from pathlib import Path

from lxml.etree import _Element

from flawline.data.formats.geometry import convert_points_to_box, convert_rotated_box
from flawline.data.formats.types import (
    Annotation,
    Box,
    LabelError,
    LabelledBox,
    parse_class_name,
    parse_float,
    parse_image_size,
)

CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")


def read_annotations(file: Path, root: _Element) -> list[Annotation]:
    """Return the one annotation under `root`, the root element of `file`."""
    objects = [
        LabelledBox(parse_class_name(item.findtext("name")), _parse_box(item))
        for item in root.iter("object")
    ]
    if not objects and root.find(".//bndbox") is not None:
        raise LabelError("there is a <bndbox> outside any <object>. Export it again.")
    size = parse_image_size(root.findtext("size/width"), root.findtext("size/height"))
    # <filename> is often stale, so the file's name is used instead.
    return [Annotation(file, [file.stem], objects, size)]


def _parse_box(item: _Element) -> Box:
    def parse_fields(shape: str, *tags: str) -> list[float]:
        values = {child.tag: child.text for child in item.iterfind(f"{shape}/*")}
        return [parse_float(values.get(tag), f"<{tag}>") for tag in tags]

    if item.find("robndbox") is not None:
        x, y, width, height, angle = parse_fields("robndbox", "cx", "cy", "w", "h", "angle")
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return convert_rotated_box(box, math.degrees(angle))
    if item.find("bndbox") is None and (points := item.findall("polygon/pt")):
        return convert_points_to_box(
            [parse_float(point.findtext(tag), f"<{tag}>") for tag in "xy"] for point in points
        )
    x0, y0, x1, y1 = parse_fields("bndbox", *CORNER_TAGS)
    rotation = item.findtext("attributes/attribute[name='rotation']/value") or 0
    return convert_rotated_box((x0, y0, x1, y1), parse_float(rotation, "rotation"))
