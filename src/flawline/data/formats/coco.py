"""COCO: one JSON file for many images."""

from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.naming import is_normal_name
from flawline.data.formats.run_length import decode_coco_runs
from flawline.data.formats.shapes import create_polygon_shape, create_rectangle_shape
from flawline.data.formats.types import (
    Annotation,
    LabelError,
    Shape,
    parse_class_name,
    parse_float,
    parse_image_size,
)
from flawline.structures.polygons import Outline, trace_outline


def read_annotations(file: Path, document: dict[str, Any]) -> list[Annotation]:
    """Return one annotation per image in `document`, the parsed content of `file`."""
    items = document["annotations"]
    # A file of image-level labels alone states nothing about the images that it does not label.
    is_exhaustive = not items or any(map(_has_shape, items))
    # Some exporters write an id as a number in one list and as a string in another.
    class_names = {
        str(item["id"]): parse_class_name(item["name"]) for item in document["categories"]
    }
    annotations = {
        str(image["id"]): Annotation(
            file,
            [image["file_name"]],
            [] if is_exhaustive else None,
            parse_image_size(image.get("width"), image.get("height")),
            subset=image.get("split") or file.stem,
        )
        for image in document["images"]
    }
    if len(annotations) < len(document["images"]):
        raise LabelError("two images have the same id. Export it again.")
    for item in items:
        for key, known_ids in (("image_id", annotations), ("category_id", class_names)):
            if str(item[key]) not in known_ids:
                raise LabelError(f"a box has the unknown {key} {item[key]!r}. Export it again.")
        annotation = annotations[str(item["image_id"])]
        name = class_names[str(item["category_id"])]
        if _has_shape(item):
            box, outline = _parse_box(item)
            outline = outline or _parse_segmentation(item.get("segmentation"), annotation)
            annotation.add_object(name, Shape(box, outline))
        elif is_normal_name(name):
            annotation.objects = annotation.objects or []
        else:
            annotation.tags.append(name)
    return list(annotations.values())


def _has_shape(item: dict[str, Any]) -> bool:
    return bool(item.get("bbox") or item.get("segmentation"))


def _parse_box(item: dict[str, Any]) -> Shape:
    """Return the `bbox` or, if that is empty, the box around the polygons or the RLE mask.

    It has an outline only if CVAT's `rotation` attribute makes it oblique.
    """
    bbox = item.get("bbox") or []
    segmentation = item.get("segmentation")
    if not any(bbox) and isinstance(segmentation, list) and segmentation:
        return Shape(
            convert_points_to_box(
                point
                for polygon in segmentation
                for point in zip(polygon[::2], polygon[1::2], strict=True)
            )
        )
    if not any(bbox) and segmentation:
        is_compressed = isinstance(segmentation["counts"], str)
        rle = (
            segmentation
            if is_compressed
            else coco_mask.frPyObjects(segmentation, *segmentation["size"])
        )
        bbox = coco_mask.toBbox(rle)
    x, y, width, height = (parse_float(value, "bbox") for value in bbox)
    rotation = parse_float((item.get("attributes") or {}).get("rotation", 0), "rotation")
    return create_rectangle_shape((x, y, x + width, y + height), rotation)


def _parse_segmentation(segmentation: Any, annotation: Annotation) -> Outline | None:
    """Return the outline of polygons or of an RLE mask. An invalid one adds a note instead."""
    if not segmentation or segmentation == [[]]:
        return None
    try:
        if isinstance(segmentation, list):
            polygons = [zip(values[::2], values[1::2], strict=True) for values in segmentation]
            return create_polygon_shape(polygons).outline
        height, width = segmentation["size"]
        if annotation.size in (None, (width, height)):
            return trace_outline(decode_coco_runs(segmentation["counts"], width, height))
    except (LabelError, LookupError, TypeError, ValueError):
        pass
    annotation.notes.append("ignored an invalid or wrongly sized segmentation: kept its box")
    return None
