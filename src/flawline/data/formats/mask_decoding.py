"""Decoding of one mask file into regions. Each mask's encoding is decided from its pixels alone.

A mask value is a palette index, a grey level, or an RGB colour packed by `encode_color`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from flawline.data.formats.shapes import create_mask_shapes
from flawline.data.formats.types import LabelError, Shape

IMAGE_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
JPEG_TOLERANCE = 8  # grey levels by which compression may change a flat area

_COLOR_FLAG = 1 << 24  # distinguishes (0, 0, 200) from the grey level 200
_MAX_CLASS_VALUES = 16  # a grey or RGB mask with more distinct values is anti-aliased
_MIN_WHITE = 240
_VOC_VOID_INDEX = 255
_KERNEL = np.ones((3, 3), np.uint8)


class MaskRegion(NamedTuple):
    """A connected region of one mask value, and its shape in pixels."""

    value: int
    shape: Shape


@dataclass(frozen=True)
class DecodedMask:
    """The content of one mask file.

    Attributes:
        size: The width and height.
        border_value: The median value along the border, which is normally the background.
        has_foreground: Whether any pixel differs from the background, even without a region.
        is_antialiased: Whether the regions' values are only approximate.
        regions: The regions that differ from the background.
    """

    size: tuple[int, int]
    border_value: int
    has_foreground: bool = False
    is_antialiased: bool = False
    regions: list[MaskRegion] = field(default_factory=list)


def encode_color(red: int, green: int, blue: int) -> int:
    """Return the mask value of an 8-bit colour. That of a grey is its level."""
    return red if red == green == blue else _COLOR_FLAG | red << 16 | green << 8 | blue


def format_value(value: int) -> str:
    """Return a mask value as `#rrggbb` if it is a colour, or else as a number."""
    return f"#{value - _COLOR_FLAG:06x}" if value >= _COLOR_FLAG else str(value)


def compute_distance(values: np.ndarray, reference: int) -> np.ndarray:
    """Return the largest difference of any channel between each of `values` and `reference`."""

    def get_channel(packed: np.ndarray, shift: int) -> np.ndarray:
        return np.where(packed >= _COLOR_FLAG, packed >> shift & 255, packed)

    if values.dtype == np.uint8 and reference <= 255:
        return np.maximum(values, reference) - np.minimum(values, reference)
    first, second = values.astype(np.int32), np.array(reference)
    return np.max(
        [abs(get_channel(first, shift) - get_channel(second, shift)) for shift in (0, 8, 16)], 0
    )


def _read_values(image: Image.Image, use_colors: bool = False) -> tuple[np.ndarray, bool]:
    """Return the (H, W) mask values, and whether they are palette indices."""
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    if image.mode == "P" and not use_colors and np.ptp(palette, axis=1).any():
        indices = np.asarray(image)
        has_classes = ((indices > 0) & (indices < _VOC_VOID_INDEX)).any()
        return np.where(has_classes & (indices == _VOC_VOID_INDEX), 0, indices), True
    if image.mode == "F":
        return np.ceil(np.nan_to_num(np.asarray(image)).clip(0, 255) * 255).astype(int), False
    if image.mode.startswith(("I", "L")) and image.mode != "LA":
        return np.asarray(image), False
    red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
    values = red
    is_color = (red != green) | (red != blue)
    if is_color.any():
        packed = _COLOR_FLAG | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
        values = np.where(is_color, packed, red)
    if not alpha.all() and alpha.any():  # drawn on a transparent layer, possibly in black
        visible = np.where(alpha > 0, values, 0)
        values = visible if visible.any() else alpha
    return values, False


def _list_values(values: np.ndarray) -> list[int]:
    if values.dtype == np.uint8:
        return np.flatnonzero(cv2.calcHist([values], [0], None, [256], [0, 256])).tolist()
    return np.unique(values).tolist()


def has_mask_content(path: Path, is_expected: bool = False) -> bool | None:
    """Return whether an image is nearly all black and white, or has a few flat colours.

    Returns None if it is unreadable. `is_expected` relaxes the test, for a file named like a mask.
    """
    try:
        with Image.open(path) as image:
            values, _ = _read_values(image)
    except IMAGE_ERRORS:
        return None
    values = values[:: 1 + len(values) // 256]
    distance = np.minimum(compute_distance(values, 0), compute_distance(values, 255))
    exact_fraction = (distance == 0).mean()
    approximate_fraction = (distance <= JPEG_TOLERANCE).mean()
    is_compressed_binary = (distance <= 1).mean() >= 0.8 and approximate_fraction >= 0.9
    if exact_fraction >= 0.9 or is_compressed_binary:
        return True
    is_flat = (values[:, 1:] == values[:, :-1]).sum() >= 0.8 * values.size
    value_count = len(_list_values(values))
    if is_expected:
        return bool(approximate_fraction >= 0.75 or (is_flat and value_count <= _MAX_CLASS_VALUES))
    return bool(is_flat) and 1 < value_count <= _MAX_CLASS_VALUES


def decode_mask(path: Path, background: int = 0, use_colors: bool = False) -> DecodedMask:
    """Find the regions that differ from `background`. `use_colors` resolves a palette to RGB."""
    try:
        with Image.open(path) as image:
            values, is_indexed = _read_values(image, use_colors)
            is_lossy = image.format == "JPEG"
    except IMAGE_ERRORS:
        raise LabelError("the mask is truncated or corrupt. Copy or export it again.") from None
    size = values.shape[1], values.shape[0]
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    border_value = int(np.sort(border)[len(border) // 2])
    foreground_values = [value for value in _list_values(values) if value != background]
    if not foreground_values:
        return DecodedMask(size, border_value)
    contrast = compute_distance(values, background)
    if is_lossy and contrast.max() <= JPEG_TOLERANCE:  # a uniform black JPEG may decode to 1
        return DecodedMask(
            size, border_value, has_foreground=bool(np.ptp(contrast)), is_antialiased=True
        )
    if is_indexed or not (is_lossy or _is_antialiased(values, contrast, foreground_values)):
        regions = [
            MaskRegion(value, shape)
            for value in foreground_values
            for shape in create_mask_shapes(values == value)
        ]
        return DecodedMask(size, border_value, has_foreground=True, regions=regions)
    regions = _find_antialiased_regions(values, contrast)
    return DecodedMask(
        size, border_value, has_foreground=True, is_antialiased=True, regions=regions
    )


def _is_antialiased(values: np.ndarray, contrast: np.ndarray, foreground_values: list[int]) -> bool:
    """Return whether some values occur only in transitions, next to a stronger pixel."""
    if len(foreground_values) == 1 or foreground_values[-1] <= 2 * _MAX_CLASS_VALUES:
        return False  # binary, or class ids
    if len(foreground_values) > _MAX_CLASS_VALUES:
        return True
    is_rising = cv2.dilate(contrast.astype(np.float32), _KERNEL) > contrast
    transition_count = sum(is_rising[values == value].mean() >= 0.9 for value in foreground_values)
    # One such value is a thin class beside another, unless it outlines white.
    return transition_count >= (1 if foreground_values[-1] == 255 else 2)


def _find_antialiased_regions(values: np.ndarray, contrast: np.ndarray) -> list[MaskRegion]:
    """Threshold each connected component at half of its peak."""
    peak = int(contrast.max())
    if ((contrast > peak / 8) & (contrast < peak * 0.75)).mean() > 0.5:
        raise LabelError(
            "it has no uniform background, so it is not a mask. Export a black and white mask, "
            "or move it out of the data."
        )
    is_candidate = contrast > peak / 4  # above JPEG's ringing
    component_count, labels = cv2.connectedComponents(is_candidate.view(np.uint8), connectivity=8)
    components = labels.astype(int)
    peaks = np.zeros(component_count, int)
    np.maximum.at(peaks, components[is_candidate], contrast[is_candidate])
    thresholds = np.where((peaks >= _MIN_WHITE) & (peaks <= 255), 127, peaks // 2)
    mask = is_candidate & (contrast > thresholds[components])
    regions = []
    for shape in create_mask_shapes(mask, keep_small=peak >= _MIN_WHITE):
        x0, y0, x1, y1 = map(int, shape.box)
        inside = mask[y0:y1, x0:x1]
        order = np.argsort(contrast[y0:y1, x0:x1][inside])
        upper_quartile = values[y0:y1, x0:x1][inside][order[len(order) * 3 // 4]]
        regions.append(MaskRegion(int(upper_quartile), shape))
    return regions
