"""Enhancement steps. Each takes a uint8 image, and returns one of the same shape."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

Chain = Sequence[dict[str, Any]]  # each step is {"op": name, **arguments}, as in the params
_GreyFilter = Callable[[np.ndarray], np.ndarray]

_MIN_BACKGROUND_FRACTION = 0.9  # of the image's border, for the part to be on a background
# A smaller or lower-contrast foreground may be a stain on a surface that fills the image.
_MIN_FOREGROUND_FRACTION, _MIN_FOREGROUND_CONTRAST = 0.1, 40


def apply_chain(image: np.ndarray, chain: Chain) -> np.ndarray:
    """Return the uint8 grey or BGR `image` after each step of `chain`, in order."""
    for step in chain:
        arguments = {key: value for key, value in step.items() if key != "op"}
        image = ENHANCEMENT_STEPS[step["op"]](image, **arguments)
    return image


def _filter_lightness(image: np.ndarray, grey_filter: _GreyFilter) -> np.ndarray:
    """Apply `grey_filter` to Lab's lightness, since filtering each channel would shift the hues."""
    if image.ndim == 2:
        return grey_filter(image)
    lightness, a, b = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2LAB))
    return cv2.cvtColor(cv2.merge([grey_filter(lightness), a, b]), cv2.COLOR_LAB2BGR)


def _filter_in_grey(image: np.ndarray, grey_filter: _GreyFilter) -> np.ndarray:
    """Apply `grey_filter` to `image` in grey, and restore the channel count."""
    if image.ndim == 2:
        return grey_filter(image)
    return cv2.cvtColor(grey_filter(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)), cv2.COLOR_GRAY2BGR)


def _create_square_kernel(radius: int) -> np.ndarray:
    side = 2 * radius + 1
    return np.ones((side, side), np.uint8)


def _apply_clahe(
    image: np.ndarray, clip_limit: float, grid: int, block: int | None = None
) -> np.ndarray:
    """Apply CLAHE in `grid` x `grid` cells or, if `block` is set, in cells of `block` pixels."""
    row_count, column_count = (
        math.ceil(side / block) if block else grid for side in image.shape[:2]
    )
    return _filter_lightness(image, cv2.createCLAHE(clip_limit, (column_count, row_count)).apply)


def _equalize_histogram(image: np.ndarray) -> np.ndarray:
    return _filter_lightness(image, cv2.equalizeHist)


def _apply_gaussian_blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _apply_median_blur(image: np.ndarray, radius: int) -> np.ndarray:
    return cv2.medianBlur(image, 2 * radius + 1)


def _adjust_gamma(image: np.ndarray, power: float) -> np.ndarray:
    return cv2.LUT(image, np.rint(255 * np.linspace(0, 1, 256) ** power).astype(np.uint8))


def _adjust_gain(image: np.ndarray, factor: float, offset: float) -> np.ndarray:
    return cv2.LUT(image, np.rint(factor * np.arange(256) + offset).clip(0, 255).astype(np.uint8))


def _remove_color(image: np.ndarray) -> np.ndarray:
    return _filter_in_grey(image, lambda grey_image: grey_image)


def _apply_opening(image: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_OPEN, _create_square_kernel(radius))


def _apply_closing(image: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, _create_square_kernel(radius))


def _apply_adaptive_threshold(image: np.ndarray, radius: int, margin: int) -> np.ndarray:
    """Return 255 where a pixel differs by more than `margin` from the mean within `radius`."""
    side = 2 * radius + 1

    def threshold_difference(grey_image: np.ndarray) -> np.ndarray:
        difference = cv2.absdiff(grey_image, cv2.blur(grey_image, (side, side)))
        return cv2.threshold(difference, margin, 255, cv2.THRESH_BINARY)[1]

    return _filter_in_grey(image, threshold_difference)


def _compute_sobel_magnitude(image: np.ndarray) -> np.ndarray:
    x_gradient = cv2.Sobel(image, cv2.CV_16S, 1, 0)
    y_gradient = cv2.Sobel(image, cv2.CV_16S, 0, 1)
    return cv2.add(cv2.convertScaleAbs(x_gradient), cv2.convertScaleAbs(y_gradient))


def _remove_background(image: np.ndarray, radius: int) -> np.ndarray:
    """Set the background to 0, by an opening and Otsu's threshold, if the image has one."""
    grey_image = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    opened = _apply_opening(grey_image, radius)
    is_bright = cv2.threshold(opened, 0, 1, cv2.THRESH_OTSU)[1] > 0
    border = np.concatenate([is_bright[0], is_bright[-1], is_bright[:, 0], is_bright[:, -1]])
    bright_fraction = border.mean()
    is_part = is_bright != (bright_fraction > 0.5)
    if (
        max(bright_fraction, 1 - bright_fraction) < _MIN_BACKGROUND_FRACTION
        or is_part.mean() < _MIN_FOREGROUND_FRACTION
        or abs(opened[is_part].mean() - opened[~is_part].mean()) < _MIN_FOREGROUND_CONTRAST
    ):
        return image
    # The convex hull includes cracks and chips, which may be as dark as the background.
    mask = np.zeros_like(opened)
    cv2.fillConvexPoly(mask, cv2.convexHull(cv2.findNonZero(is_part.view(np.uint8))), 1)
    return cv2.bitwise_and(image, image, mask=mask)


# The keys, and the functions' parameter names, are those of `enhance.chain` in the params.
ENHANCEMENT_STEPS: dict[str, Callable[..., np.ndarray]] = {
    "adaptive_threshold": _apply_adaptive_threshold,
    "clahe": _apply_clahe,
    "closing": _apply_closing,
    "equalize": _equalize_histogram,
    "gain": _adjust_gain,
    "gamma": _adjust_gamma,
    "gaussian_blur": _apply_gaussian_blur,
    "grey": _remove_color,
    "lift_part": _remove_background,
    "median_blur": _apply_median_blur,
    "opening": _apply_opening,
    "sobel": _compute_sobel_magnitude,
}
