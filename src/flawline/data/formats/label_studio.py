"""Label Studio's JSON export: a list of tasks, with coordinates in per cent."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from flawline.data.formats.naming import select_defect_tags
from flawline.data.formats.run_length import decode_brush_opacity
from flawline.data.formats.shapes import (
    create_ellipse_shape,
    create_mask_shapes,
    create_polygon_shape,
    create_polyline_shape,
    create_rectangle_shape,
)
from flawline.data.formats.types import (
    Annotation,
    Shape,
    parse_class_name,
    parse_float,
    parse_image_size,
)
from flawline.structures.polygons import transform_outline

_SHAPE_KEYS = {"x", "points", "rle"}
# Results that describe the image or a region, and cannot mark a location themselves.
_ATTRIBUTE_KEYS = {"choices", "datetime", "number", "rating", "taxonomy", "text"}


def read_annotations(file: Path, tasks: list[dict[str, Any]]) -> list[Annotation]:
    """Return one annotation per task in `tasks`, the parsed content of `file`."""
    return [_parse_task(file, task) for task in tasks]


def _parse_task(file: Path, task: dict[str, Any]) -> Annotation:
    url = task["data"].get("image") or next(iter(task["data"].values()))
    path = unquote(url.split("?d=")[-1].split("?")[0])
    annotation = Annotation(file, [path, task.get("file_upload") or path], None, is_relative=True)

    submissions = [item for item in task.get("annotations") or [] if not item.get("was_cancelled")]
    if not submissions:
        return annotation
    if len(submissions) > 1:
        note = f"labelled {len(submissions)} times: used the ground truth, or else the newest"
        annotation.notes.append(note)
    submission = max(
        submissions, key=lambda item: (bool(item.get("ground_truth")), item.get("updated_at") or "")
    )
    # A shape and its class may be two results with one id.
    regions: dict[Any, dict[str, Any]] = {}
    for index, result in enumerate(submission["result"]):
        if result.get("type") != "relation":
            region = regions.setdefault(result.get("id", index), {})
            region.update(result.get("value", {}), type=result.get("type"))
        size = parse_image_size(result.get("original_width"), result.get("original_height"))
        annotation.size = annotation.size or size

    shapes = [region for region in regions.values() if region.keys() & _SHAPE_KEYS]
    objects = [
        (_parse_class(region), shape)
        for region in shapes
        for shape in _parse_shapes(region, annotation.size or (100, 100))
    ]
    for region in regions.values():
        annotation.tags += select_defect_tags(region.get("choices", []))
        supported_keys = _SHAPE_KEYS | (_ATTRIBUTE_KEYS if shapes else {"choices"})
        if not region.keys() & supported_keys:
            result_type = region["type"] or ", ".join(sorted(region.keys() - {"type"}))
            annotation.pending_reason = (
                f"has a Label Studio result of type {result_type!r}, which is not supported. "
                "Label defects with rectangles, polygons, ellipses, key points or the brush"
            )
            return annotation
    annotation.objects = []
    for class_name, shape in objects:
        annotation.add_object(class_name, shape)
    return annotation


def _parse_class(shape: dict[str, Any]) -> str:
    names = [name for key, names in shape.items() if key.endswith("labels") for name in names]
    return parse_class_name(names[0] if names else None)


def _parse_shapes(region: dict[str, Any], size: tuple[float, float]) -> list[Shape]:
    """Return the shapes of `region` as fractions of `size`."""
    width, height = size
    if "rle" in region:
        opacity = decode_brush_opacity(region["rle"], int(width), int(height))
        if not (shapes := create_mask_shapes(opacity > opacity.max() // 2)):
            shapes = [Shape((0, 0, 0, 0))]  # an erased region is reported as a box without area
    else:
        shapes = [_parse_vector_shape(region, width, height)]
    linear = [[1 / width, 0], [0, 1 / height]]
    return [
        Shape(
            (x0 / width, y0 / height, x1 / width, y1 / height),
            outline and transform_outline(outline, linear),
        )
        for (x0, y0, x1, y1), outline in shapes
    ]


def _parse_vector_shape(shape: dict[str, Any], width: float, height: float) -> Shape:
    """Return the shape in pixels, the unit in which a rotation preserves right angles."""

    def convert_to_pixels(x: Any, y: Any) -> tuple[float, float]:
        return parse_float(x, "x") * width / 100, parse_float(y, "y") * height / 100

    if "points" in shape:
        return create_polygon_shape([[convert_to_pixels(x, y) for x, y in shape["points"]]])
    x, y = convert_to_pixels(shape["x"], shape.get("y"))
    rotation = parse_float(shape.get("rotation") or 0, "rotation")
    if "radiusX" in shape:
        radii = convert_to_pixels(shape["radiusX"], shape["radiusY"])
        return create_ellipse_shape(x, y, *radii, rotation)
    if "keypointlabels" in shape:
        return create_polyline_shape([(x, y)])
    box_width, box_height = convert_to_pixels(shape.get("width"), shape.get("height"))
    return create_rectangle_shape((x, y, x + box_width, y + box_height), rotation, pivot=(x, y))
