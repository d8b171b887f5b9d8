"""LabelMe: one JSON file per image."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.mask_decoding import IMAGE_ERRORS
from flawline.data.formats.naming import select_defect_tags
from flawline.data.formats.shapes import (
    create_ellipse_shape,
    create_polygon_shape,
    create_polyline_shape,
    trace_mask_at,
)
from flawline.data.formats.types import (
    Annotation,
    Box,
    Shape,
    parse_class_name,
    parse_image_size,
)
from flawline.structures.polygons import Outline

# `flawline predict --labelme` writes both. LabelMe replaces the version whenever it saves a file.
_UNREVIEWED_VERSION_SUFFIX = "+unreviewed"
_REVIEWED_FLAG = "reviewed"


def read_annotations(file: Path, document: dict[str, Any]) -> list[Annotation]:
    """Return the one annotation in `document`, the parsed content of `file`."""
    flags = [name for name, is_set in (document.get("flags") or {}).items() if is_set]
    is_unsaved = str(document.get("version")).endswith(_UNREVIEWED_VERSION_SUFFIX)
    if is_unsaved and _REVIEWED_FLAG not in flags:
        reason = (
            "is model-labelled and unreviewed. In LabelMe, correct it or tick its "
            f"{_REVIEWED_FLAG!r} flag, and save it"
        )
        return [Annotation(file, [file.stem], None, pending_reason=reason)]
    annotation = Annotation(
        file,
        [file.stem],
        [],
        parse_image_size(document.get("imageWidth"), document.get("imageHeight")),
        tags=select_defect_tags(flag for flag in flags if flag != _REVIEWED_FLAG),
    )
    for shape in document["shapes"]:
        annotation.add_object(parse_class_name(shape.get("label")), _parse_shape(shape))
    return [annotation]


def _parse_shape(shape: dict[str, Any]) -> Shape:
    points = shape["points"]
    shape_type = shape.get("shape_type")
    if shape_type == "circle":  # the centre and a point on the circumference
        x, y, _, _ = convert_points_to_box(points[:1])
        x0, y0, x1, y1 = convert_points_to_box(points)
        radius = math.hypot(x1 - x0, y1 - y0)
        return create_ellipse_shape(x, y, radius, radius)
    if shape_type in ("line", "linestrip", "point"):
        return create_polyline_shape(points)
    if shape_type not in ("rectangle", "points", "mask"):
        return create_polygon_shape([points])
    box = convert_points_to_box(points)
    return Shape(box, _trace_mask(shape["mask"], box) if shape.get("mask") else None)


def _trace_mask(content: str, box: Box) -> Outline | None:
    """Return the outline of a base64 PNG at the corner of `box`, or None if it is unreadable."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(content))) as image:
            return trace_mask_at(np.asarray(image.convert("L")), int(box[0]), int(box[1]))
    except IMAGE_ERRORS:
        return None
