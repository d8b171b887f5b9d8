"""Colabeler: one XML or JSON file per image."""

from pathlib import Path
from typing import Any

from lxml.etree import _Element

from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.shapes import create_polygon_shape
from flawline.data.formats.types import (
    Annotation,
    LabelError,
    Shape,
    parse_class_name,
    parse_float,
    parse_image_size,
)
from flawline.data.formats.voc import CORNER_TAGS


def read_xml(file: Path, root: _Element) -> list[Annotation]:
    """Return the one annotation in the XML `file`, which has the structure of the JSON format."""

    def convert_element(element: _Element) -> Any:
        return {child.tag: convert_element(child) for child in element} or element.text

    items = [convert_element(item) for item in root.iterfind("outputs/object/item")]
    is_labelled = (root.findtext("labeled") or "").strip().lower() != "false"
    return read_json(
        file, convert_element(root) | {"outputs": {"object": items}, "labeled": is_labelled}
    )


def read_json(file: Path, document: dict[str, Any]) -> list[Annotation]:
    """Return the one annotation in `document`, the parsed content of `file`."""
    items = document["outputs"].get("object") or []
    size = document.get("size") or {}
    annotation = Annotation(
        file,
        [file.stem],
        [] if document.get("labeled", True) else None,
        parse_image_size(size.get("width"), size.get("height")),
    )
    for item in items:
        annotation.add_object(parse_class_name(item.get("name")), _parse_shape(item))
    return [annotation]


def _parse_shape(item: dict[str, Any]) -> Shape:
    if "bndbox" in item:
        x0, y0, x1, y1 = (parse_float(item["bndbox"].get(key), key) for key in CORNER_TAGS)
        return Shape(convert_points_to_box([(x0, y0), (x1, y1)]))
    if not (vertices := item.get("polygon") or item.get("cubic_bezier")):
        raise LabelError("a shape is not a box, a polygon or a curve. Draw it as one of those.")
    points = [(x, vertices[f"y{key[1:]}"]) for key, x in vertices.items() if key[0] == "x"]
    if item.get("polygon"):
        return create_polygon_shape([points])
    return Shape(convert_points_to_box(points))  # control points do not lie on the curve
