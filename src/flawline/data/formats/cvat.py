"""CVAT for images: one XML file for a task or a project."""

from pathlib import Path

import cv2
import numpy as np
from lxml.etree import _Element

from flawline.data.formats.geometry import convert_polyline_to_box
from flawline.data.formats.naming import select_defect_tags
from flawline.data.formats.run_length import decode_alternating_runs
from flawline.data.formats.shapes import (
    create_ellipse_shape,
    create_polygon_shape,
    create_polyline_shape,
    create_rectangle_shape,
    trace_mask_at,
)
from flawline.data.formats.types import (
    Annotation,
    LabelError,
    Shape,
    parse_class_name,
    parse_float,
    parse_image_size,
)


def read_annotations(file: Path, root: _Element) -> list[Annotation]:
    """Return one annotation per <image> under `root`, the root element of `file`."""
    if root.find("track") is not None:
        raise LabelError('this is "CVAT for video". Export it as "CVAT for images".')
    return [_parse_image(file, image) for image in root.iterfind("image")]


def _parse_image(file: Path, image: _Element) -> Annotation:
    shapes = [shape for shape in image if shape.tag != "tag"]
    name = str(image.attrib["name"])
    subset = image.get("subset")
    annotation = Annotation(
        file,
        [f"{subset}/{name}" if subset else name],  # a project has one image directory per subset
        [],
        parse_image_size(image.get("width"), image.get("height")),
        subset=subset or file.stem,
        tags=select_defect_tags(tag.get("label", "") for tag in image.iterfind("tag")),
    )
    for shape in shapes:
        annotation.add_object(parse_class_name(shape.get("label")), _parse_shape(shape))
    return annotation


def _parse_shape(shape: _Element) -> Shape:
    def parse_attributes(*names: str) -> list[float]:
        return [parse_float(shape.get(name), name) for name in names]

    rotation = parse_float(shape.get("rotation", 0), "rotation")
    if shape.tag == "box":
        x0, y0, x1, y1 = parse_attributes("xtl", "ytl", "xbr", "ybr")
        return create_rectangle_shape((x0, y0, x1, y1), rotation)
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = parse_attributes("cx", "cy", "rx", "ry")
        return create_ellipse_shape(x, y, radius_x, radius_y, rotation)
    if shape.tag == "mask":
        left, top, width, height = parse_attributes("left", "top", "width", "height")
        outline = None
        if rle := shape.get("rle"):  # the stated rectangle may be larger than the foreground
            mask = decode_alternating_runs(list(map(int, rle.split(","))), int(width), int(height))
            outline = trace_mask_at(mask, left, top)
            x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
            left, top = left + x, top + y
        return Shape((left, top, left + width, top + height), outline)
    if shape.tag not in ("polygon", "polyline", "points"):
        raise LabelError(f"a <{shape.tag}> marks no area. Draw it as a box or a polygon.")
    pairs = [pair.split(",") for pair in shape.get("points", "").split(";")]
    points = [[parse_float(value, "point") for value in pair] for pair in pairs]
    if shape.tag == "polygon":
        return create_polygon_shape([points])
    if shape.tag == "polyline":
        return create_polyline_shape(points)
    return Shape(convert_polyline_to_box(points))
