"""Mapping pixel values of 10 to 16 bits to 8-bit levels, with as much contrast as 8 bits allow."""

import functools
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

# (16-bit value, 8-bit level) points, with linear interpolation between them.
DepthCurve = Sequence[Sequence[float]]

FULL_RANGE: DepthCurve = ((0, 0), (2**16 - 1, 255))

_BIN_WIDTH = 32  # 16-bit values in each histogram bin
_DILATION_BINS = 2  # these neighbours of a used bin keep their contrast too, for subtle defects
_MIN_USED_FRACTION = 1e-4  # of the pixels in a fully used bin, so that hot pixels get no levels


def convert_to_8_bits(image: np.ndarray, curve: DepthCurve | None = None) -> np.ndarray:
    """Return `image` as uint8, mapped by `curve` or, if that is None, by a curve fitted to it."""
    if image.dtype == np.uint8:
        return image
    if not is_high_depth(image):
        return (image // 257).astype(np.uint8)
    if curve is None:
        return _quantize_levels(_compute_levels(measure_used_bins(image)))[image]
    return _create_lookup_table(tuple(map(tuple, curve)))[image]


def is_high_depth(image: np.ndarray) -> bool:
    """Return whether `image` has over 8 bits. 8 bits that were saved as 16 are multiples of 257."""
    return image.dtype == np.uint16 and bool((image[::16, ::16] % 257).any() or (image % 257).any())


def measure_used_bins(image: np.ndarray) -> np.ndarray:
    """Return the usage (bins, 1) of each histogram bin by the uint16 `image`, from 0 to 1."""
    values = image.reshape(len(image), -1)
    counts = cv2.calcHist([values], [0], None, [2**16 // _BIN_WIDTH], [0, 2**16]).reshape(-1, 1)
    return np.minimum(counts / max(1, _MIN_USED_FRACTION * image.size), 1)


def fit_depth_curve(used_bins: Iterable[np.ndarray]) -> DepthCurve:
    """Return one curve for several images, from the result of `measure_used_bins` for each."""
    bin_usage = functools.reduce(np.maximum, used_bins, np.zeros(1, np.float32))
    if not bin_usage.any():
        return FULL_RANGE
    levels = _compute_levels(bin_usage.round().astype(np.float64))
    is_knot = np.abs(np.diff(levels, 2, prepend=np.inf, append=np.inf)) > 1e-6
    return [(int(value), round(float(levels[value]), 3)) for value in np.flatnonzero(is_knot)]


def _compute_levels(bin_usage: np.ndarray) -> np.ndarray:
    """Return the level of each 16-bit value: linear over the used bins, and flat between them.

    The slope is at most 1, so that noise is not amplified.
    """
    dilated_usage = cv2.dilate(bin_usage, np.ones((2 * _DILATION_BINS + 1, 1), np.uint8))
    cumulative_usage = dilated_usage.repeat(_BIN_WIDTH).cumsum()
    total_usage = cumulative_usage[-1]
    levels = 127.5 + (cumulative_usage - total_usage / 2) * min(1, 255 / total_usage)
    return np.minimum(levels, np.arange(2**16))


def _quantize_levels(levels: np.ndarray) -> np.ndarray:
    return (levels + 0.5).clip(0, 255).astype(np.uint8)


@functools.lru_cache(8)
def _create_lookup_table(curve: DepthCurve) -> np.ndarray:
    return _quantize_levels(np.interp(np.arange(2**16), *np.transpose(curve)))
