"""The resize methods that a bundle can name. A model is always run with the one it trained on."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from flawline.structures.geometry import Size, get_image_size

# Bilinear sampling skips pixels, and hairline cracks with them, when it shrinks by a large factor.
# Up to this factor, every source pixel has a weight of at least a fifth.
_MAX_BILINEAR_FACTOR = 1.6


def _resize_directly(image: np.ndarray, size: Size, max_bilinear_factor: float) -> np.ndarray:
    """Resize bilinearly up to `max_bilinear_factor`, and by area averaging above it."""
    if size == get_image_size(image):
        return image
    is_bilinear = max(_compute_shrink_factors(image, size)) <= max_bilinear_factor
    return cv2.resize(
        image, size, interpolation=cv2.INTER_LINEAR if is_bilinear else cv2.INTER_AREA
    )


def _resize_through_pyramid(image: np.ndarray, size: Size) -> np.ndarray:
    """Average in exact halves, which OpenCV does several times as fast as other factors."""
    while min(factors := _compute_shrink_factors(image, size)) >= 2:
        image = _halve_image(image)
    if max(factors) / 2 <= _MAX_BILINEAR_FACTOR < min(factors):
        double_size = 2 * size[0], 2 * size[1]
        return _halve_image(cv2.resize(image, double_size, interpolation=cv2.INTER_LINEAR))
    return _resize_directly(image, size, _MAX_BILINEAR_FACTOR)


def _compute_shrink_factors(image: np.ndarray, size: Size) -> tuple[float, float]:
    return image.shape[1] / size[0], image.shape[0] / size[1]


def _halve_image(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


RESIZE_METHODS: dict[str, Callable[[np.ndarray, Size], np.ndarray]] = {
    "pyramid": _resize_through_pyramid,
    "bilinear": partial(_resize_directly, max_bilinear_factor=_MAX_BILINEAR_FACTOR),
    "area": partial(_resize_directly, max_bilinear_factor=1.25),
}
