"""Validation of each image against its annotation, with a note of every change."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flawline.data.formats.records import SourceImage
from flawline.data.formats.types import Annotation, LabelledBox, Shape
from flawline.data.ingest.orientation import (
    MIN_TRANSPOSED_ORIENTATION,
    UPRIGHT_ORIENTATION,
    apply_exif_orientation,
    orient_outline,
    read_exif_orientation,
)
from flawline.data.near_duplicates.surface_features import create_thumbnail
from flawline.imaging.decode import decode_pixels, is_grey, read_file
from flawline.imaging.depth import convert_to_8_bits, is_high_depth
from flawline.structures.geometry import Size, get_image_size
from flawline.structures.polygons import (
    Outline,
    clip_outline,
    compute_filled_area,
    transform_outline,
)
from flawline.utils.errors import FlawlineError

_EXIF_SEARCH_BYTES = 2**16
_MAX_ASPECT_ERROR = 0.02  # relative; within it, the labelled image was a resized copy


@dataclass(frozen=True)
class ValidatedImage:
    """An image that decodes, with boxes that lie inside it.

    Attributes:
        path: The image file.
        name: The path inside the data directory.
        digest: The SHA-256 of the file.
        size: The upright width and height.
        is_grey: Whether the image has no colour.
        is_high_depth: Whether it has more than 8 bits per channel.
        objects: The defects, in upright pixels and with the classes of `ingest.classes`.
        given_splits: The splits that the data specifies, as in `SourceImage.splits`.
        thumbnail: The input to the near-duplicate search.
        actions: The changes that were made, for the audit.
        outlines: The outline of each of `objects` that has one, clipped to its box.
    """

    path: Path
    name: str
    digest: str
    size: Size
    is_grey: bool
    is_high_depth: bool
    objects: list[LabelledBox]
    given_splits: set[str]
    thumbnail: np.ndarray
    actions: list[str]
    outlines: dict[LabelledBox, Outline] = field(default_factory=dict)


def validate_image(
    record: SourceImage, name: str, renames: Mapping[str, str | None]
) -> ValidatedImage:
    """Decode the image and fit its boxes to it. `renames` is `ingest.classes`.

    Raises:
        FlawlineError: The image or its annotation cannot be used.
    """
    if record.error:
        raise FlawlineError(record.error)
    content = read_file(record.path)
    pixels = decode_pixels(content, record.path)
    image = convert_to_8_bits(pixels)
    size = get_image_size(image)
    annotation = record.annotation
    objects: dict[LabelledBox, Outline | None] = {}
    actions = list(annotation.notes) if annotation else []
    if annotation and annotation.objects:
        renamed_objects = [
            (new_name, shape)
            for old_name, shape in _convert_to_upright_pixels(annotation, size, content, actions)
            if (new_name := renames.get(old_name, old_name))
        ]
        objects = _sanitize_boxes(renamed_objects, size, actions)
        if renamed_objects and not objects:  # the image must not become a good part
            raise FlawlineError(
                f"{annotation.file}: no box has any area inside the {size[0]}x{size[1]} image. "
                "Draw the boxes again."
            )
    return ValidatedImage(
        path=record.path,
        name=name,
        digest=hashlib.sha256(content).hexdigest(),
        size=size,
        is_grey=is_grey(image),
        is_high_depth=is_high_depth(pixels),
        objects=list(objects),
        given_splits=record.splits,
        thumbnail=create_thumbnail(image),
        actions=actions,
        outlines={key: outline for key, outline in objects.items() if outline},
    )


def _convert_to_upright_pixels(
    annotation: Annotation, size: Size, content: bytes, actions: list[str]
) -> list[tuple[str, Shape]]:
    """Return the class names and shapes in upright pixels, and add any change to `actions`.

    Some tools apply the EXIF orientation before labelling, and others do not. Only a stated size
    with swapped sides identifies the second kind.
    """
    has_size_mismatch = annotation.size not in (None, size)
    may_have_exif = has_size_mismatch or content.find(b"Exif\0\0", 0, _EXIF_SEARCH_BYTES) >= 0
    orientation = read_exif_orientation(content) if may_have_exif else UPRIGHT_ORIENTATION
    is_transposed = orientation >= MIN_TRANSPOSED_ORIENTATION
    uses_stored_pixels = has_size_mismatch and is_transposed and annotation.size == size[::-1]
    objects = [
        (name, Shape(box, annotation.outlines.get(index)))
        for index, (name, box) in enumerate(annotation.objects or [])
    ]
    if annotation.is_relative:
        labelled_size = size[::-1] if uses_stored_pixels else size
        objects = [(name, _scale_shape(shape, labelled_size)) for name, shape in objects]
    if uses_stored_pixels:
        actions.append("rotated the boxes with the image, according to its EXIF orientation")
        return [(name, _orient_shape(shape, orientation, size)) for name, shape in objects]
    if has_size_mismatch and annotation.size:
        mismatch = "{:g}x{:g} pixels, but the image is {}x{}".format(*annotation.size, *size)
        aspect_error = abs(annotation.size[0] * size[1] / (annotation.size[1] * size[0]) - 1)
        if not (annotation.is_relative and aspect_error < _MAX_ASPECT_ERROR):
            raise FlawlineError(
                f"{annotation.file} was drawn on an image of {mismatch}. Use the image that was "
                "labelled, or correct the stated size if the boxes fit this image."
            )
        actions.append(f"scaled the boxes, which were drawn on {mismatch}")
    elif orientation > UPRIGHT_ORIENTATION:
        is_confirmed_upright = is_transposed and annotation.size and size[0] != size[1]
        if not is_confirmed_upright:
            actions.append("has an EXIF rotation: assumed that the boxes fit the upright image")
    return objects


def _scale_shape(shape: Shape, size: Size) -> Shape:
    """Convert a relative `shape` to pixels, rounded so that no float error crosses the edge."""
    (x0, y0, x1, y1), outline = shape
    width, height = size
    box = round(x0 * width, 2), round(y0 * height, 2), round(x1 * width, 2), round(y1 * height, 2)
    return Shape(box, outline and transform_outline(outline, np.diag(size)))


def _orient_shape(shape: Shape, orientation: int, size: Size) -> Shape:
    outline = shape.outline and orient_outline(shape.outline, orientation, size)
    return Shape(apply_exif_orientation(shape.box, orientation, size), outline)


def _sanitize_boxes(
    objects: list[tuple[str, Shape]], size: Size, actions: list[str]
) -> dict[LabelledBox, Outline | None]:
    """Clip boxes to `size`, drop empty and repeated ones, and add each change to `actions`.

    Returns the remaining boxes in their order, each with its clipped outline or None.
    """
    width, height = size
    valid_objects: dict[LabelledBox, Outline | None] = {}
    for name, (box, outline) in objects:
        x0, y0, x1, y1 = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
        clipped = LabelledBox(name, (x0, y0, x1, y1))
        if x1 <= x0 or y1 <= y0:
            actions.append(f"dropped a box of {name} with no area inside the image")
            continue
        if outline:
            outline = clip_outline(outline, clipped.box)
            if not compute_filled_area(outline):
                actions.append(f"ignored an outline of {name} with no area inside its box")
                outline = None
        if clipped in valid_objects:
            actions.append(f"dropped a repeated box of {name}")
            # With only one of two different outlines, the other would be trained as background.
            if not _are_equal_outlines(valid_objects[clipped] or [], outline or []):
                valid_objects[clipped] = None
        else:
            valid_objects[clipped] = outline
            if clipped.box != box:
                actions.append(f"clipped a box of {name} to the image")
    return valid_objects


def _are_equal_outlines(first: Outline, second: Outline) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))
