"""Decoding image files, in the same way for training and for inspection."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from flawline.imaging.depth import convert_to_8_bits
from flawline.structures.geometry import Size, get_image_size
from flawline.utils.errors import FlawlineError
from flawline.utils.limits import MAX_PIXELS

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Unsupported in a data set, but recognized so that they are reported and not silently skipped.
OTHER_IMAGE_SUFFIXES = {".avif", ".dng", ".gif", ".heic", ".heif", ".jfif", ".jp2"}

_HEADER_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP", "GIF", "AVIF", "JPEG2000", "SUN")
_DECODE_FLAGS = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
_JPEG_COLORSPACES = {"L": "GRAY", "RGB": "BGR"}
# libjpeg's other warnings are about harmless irregularities in the header.
_JPEG_CORRUPTION_WARNINGS = ("Corrupt JPEG data", "Premature end", "Inconsistent progression")

# OpenCV would log a second message about each corrupt file.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
# Pillow only reads headers here. Their metadata may be broken, and MAX_PIXELS is the size limit.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|\w+ImagePlugin)$")


class Header(NamedTuple):
    """The properties of an image file that are known before it is decoded."""

    size: Size  # as stored, before any EXIF rotation
    is_multi_page: bool
    is_jpeg: bool
    jpeg_colorspace: str | None  # None unless it is an upright grey or colour JPEG


def read_header(content: bytes, name: object) -> Header | None:
    """Return the header of the file `content`, which errors call `name`.

    Returns None if Pillow cannot parse it. OpenCV may still decode it, as it does a 10-bit TIFF.
    """
    try:
        with Image.open(io.BytesIO(content), formats=_HEADER_FORMATS) as image:
            size = image.size
            if image.format not in ("JPEG", "MPO"):  # an MPO's further frames are previews
                return Header(size, _has_second_page(image), is_jpeg=False, jpeg_colorspace=None)
            is_upright = (
                "exif" not in image.info or image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            )
            colorspace = _JPEG_COLORSPACES.get(image.mode) if is_upright else None
            return Header(size, is_multi_page=False, is_jpeg=True, jpeg_colorspace=colorspace)
    except Image.DecompressionBombError:
        raise _create_size_error(name) from None
    except Exception:  # each of Pillow's parsers raises different exceptions
        return None


def has_image_signature(path: Path) -> bool:
    """Return whether the file `path` starts with an image format's signature."""
    try:
        with Image.open(path):
            return True
    except UnidentifiedImageError:
        return False
    except Exception:  # too large, damaged or unreadable: decoding it will name the cause
        return True


def _has_second_page(image: Image.Image) -> bool:
    if image.format != "TIFF":
        return getattr(image, "is_animated", False)
    # The lowest bit of NewSubfileType marks a thumbnail.
    return any(
        index and not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        for index, page in enumerate(ImageSequence.Iterator(image))
    )


def decode_pixels(
    content: bytes, name: object, check_size: Callable[[Size], None] = lambda size: None
) -> np.ndarray:
    """Return uint8 or uint16 grey (H, W) or BGR (H, W, 3), upright as its EXIF tag says.

    Args:
        content: The bytes of an image file.
        name: What errors call the file.
        check_size: Gets the size in the header, and may raise before any pixel is decoded.

    Raises:
        FlawlineError: The file is corrupt, too large, multi-page or of another pixel type.
    """
    if header := read_header(content, name):
        check_size(header.size)
        _check_pixel_count(header.size, name)
    try:
        is_multi_page = header.is_multi_page if header else _can_decode_second_page(content)
        if is_multi_page:
            raise FlawlineError(
                f"{name} has several pages or frames. Save each as a separate file."
            )
        image = _decode_jpeg(content, name, header) if header and header.is_jpeg else None
        if image is None:
            image = cv2.imdecode(np.frombuffer(content, np.uint8), _DECODE_FLAGS)
    except cv2.error:  # an empty file, or a header that declares an impossible size
        image = None
    if image is None:
        raise _create_corruption_error(name)
    _check_pixel_count(get_image_size(image), name)
    if image.dtype not in (np.uint8, np.uint16):
        raise FlawlineError(f"{name} has {image.dtype} pixels. Export it with 8 or 16 bits.")
    return image


def _can_decode_second_page(content: bytes) -> bool:
    return cv2.imdecodemulti(np.frombuffer(content, np.uint8), _DECODE_FLAGS, None, (1, 2))[0]


def _decode_jpeg(content: bytes, name: object, header: Header) -> np.ndarray | None:
    """Return the decoded JPEG, or None if it needs OpenCV, such as for an EXIF rotation.

    Raises FlawlineError on corrupt data, which OpenCV would fill in without an error.
    """
    colorspace = header.jpeg_colorspace
    try:
        image = simplejpeg.decode_jpeg(content, colorspace or "BGR", strict=True)
    except ValueError as error:
        if any(text in str(error) for text in _JPEG_CORRUPTION_WARNINGS):
            raise _create_corruption_error(name) from None
        return None
    if colorspace is None:
        return None
    return image[..., 0] if colorspace == "GRAY" else image


def _check_pixel_count(size: Size, name: object) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise _create_size_error(name, size)


def _create_corruption_error(name: object) -> FlawlineError:
    return FlawlineError(f"{name} is truncated, corrupt or not an image. Copy or export it again.")


def _create_size_error(name: object, size: Size | None = None) -> FlawlineError:
    actual_size = f" ({size[0]}x{size[1]} pixels)" if size else ""
    return FlawlineError(
        f"{name}{actual_size} exceeds the limit of {MAX_PIXELS // 10**6} megapixels. "
        "Split it into smaller images."
    )


def decode_image(content: bytes, name: object) -> np.ndarray:
    """Return `decode_pixels` as uint8, for display: a model needs its bundle's depth curve."""
    return convert_to_8_bits(decode_pixels(content, name))


def read_file(path: Path) -> bytes:
    """Return the content of `path`. Raises FlawlineError if it cannot be read."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise FlawlineError(
            f"{path} cannot be read ({error.strerror}). Check its path and permissions."
        ) from error


def read_image(path: Path) -> np.ndarray:
    """Return `decode_image` of the file `path`."""
    return decode_image(read_file(path), path)


def is_grey(image: np.ndarray) -> bool:
    """Return whether `image` has one channel, or three equal ones, as grey cameras often save."""
    if image.ndim == 2:
        return True
    if np.ptp(image[::64, ::64], axis=2).any():  # a sparse sample identifies most colour images
        return False
    blue, green, red = cv2.split(image)
    return np.array_equal(blue, green) and np.array_equal(green, red)
