"""EXIF orientation, for boxes that were drawn on an image's stored, unrotated pixels."""

import io

from PIL import ExifTags, Image

from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.types import Box
from flawline.structures.geometry import Size
from flawline.structures.polygons import Outline, transform_outline

UPRIGHT_ORIENTATION = 1
MIN_TRANSPOSED_ORIENTATION = 5  # the orientations from 5 to 8 swap width and height


def read_exif_orientation(content: bytes) -> int:
    """Return the orientation tag of an encoded image, or UPRIGHT_ORIENTATION if it has none."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            return int(image.getexif().get(ExifTags.Base.Orientation, UPRIGHT_ORIENTATION))
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        return UPRIGHT_ORIENTATION


def apply_exif_orientation(box: Box, orientation: int, upright_size: Size) -> Box:
    """Convert `box` from stored to upright pixels, for an `orientation` from 5 to 8."""
    width, height = upright_size
    flip_x = orientation in (6, 7)
    flip_y = orientation in (7, 8)
    return convert_points_to_box(
        (width - y if flip_x else y, height - x if flip_y else x) for x, y in (box[:2], box[2:])
    )


def orient_outline(outline: Outline, orientation: int, upright_size: Size) -> Outline:
    """Convert `outline` as `apply_exif_orientation` converts a box."""
    width, height = upright_size
    x_sign, x_offset = (-1, width) if orientation in (6, 7) else (1, 0)
    y_sign, y_offset = (-1, height) if orientation in (7, 8) else (1, 0)
    return transform_outline(outline, [[0, x_sign], [y_sign, 0]], (x_offset, y_offset))
