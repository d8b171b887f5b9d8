"""The image quality check of a bundle whose manifest has `frame_limits`.

Evaluate fits `QualityLimits` instead, but a bundle keeps the check that it was evaluated with.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.inference.quality import SizeLimits

_LINE_COUNT = 32  # sampled rows, and sampled columns
_MIN_CLIPPED_LEVEL = 250


@dataclass(frozen=True)
class FrameLimits(SizeLimits):
    """Limits on an image's size, mean brightness and mean sharpness.

    Attributes:
        brightness: The minimum and the maximum of the mean grey level.
        max_clipped_fraction: The largest accepted fraction of saturated pixels.
        min_sharpness: The minimum horizontal and vertical mean absolute second derivative.
    """

    brightness: list[float]
    max_clipped_fraction: float
    min_sharpness: list[float]

    def check_quality(self, image: np.ndarray, part_fails: bool) -> str | None:
        """Return the error message for the resized `image`, or None. `part_fails` has no effect."""
        if min(image.shape[:2]) > 1:  # halving keeps sensor noise from counting as sharpness
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        rows, columns = _sample_rows(image), _sample_rows(image.swapaxes(0, 1))
        return self._check_exposure(rows) or self._check_sharpness(rows, columns)

    def _check_exposure(self, rows: np.ndarray) -> str | None:
        brightness = cv2.mean(rows)[0]
        minimum, maximum = self.brightness
        if brightness <= minimum:
            return (
                f"Mean brightness {brightness:.1f} is at or below the minimum of {minimum:.1f} "
                "(frame_limits in bundle.json). Check the illumination and the exposure."
            )
        if brightness > maximum:
            return (
                f"Mean brightness {brightness:.1f} is above the maximum of {maximum:.1f} "
                "(frame_limits in bundle.json). Check the exposure."
            )
        clipped_fraction = np.count_nonzero(rows >= _MIN_CLIPPED_LEVEL) / rows.size
        if clipped_fraction > self.max_clipped_fraction:
            return (
                f"{clipped_fraction:.1%} of the pixels are saturated, which is above the maximum "
                f"of {self.max_clipped_fraction:.1%} (frame_limits in bundle.json). "
                "Check the exposure."
            )
        return None

    def _check_sharpness(self, rows: np.ndarray, columns: np.ndarray) -> str | None:
        axes = zip(("Horizontal", "Vertical"), (rows, columns), self.min_sharpness, strict=True)
        for axis_name, lines, minimum in axes:
            sharpness = _measure_sharpness(lines)
            if sharpness <= minimum:
                return (
                    f"{axis_name} sharpness {sharpness:.2f} is at or below the minimum of "
                    f"{minimum:.2f} (frame_limits in bundle.json). Check the lens and the focus."
                )
        return None


def _sample_rows(image: np.ndarray) -> np.ndarray:
    """Return about _LINE_COUNT evenly spaced rows of `image`, in grey."""
    step = max(1, len(image) // _LINE_COUNT)
    rows = np.ascontiguousarray(image[step // 2 :: step])
    return rows if rows.ndim == 2 else cv2.cvtColor(rows, cv2.COLOR_BGR2GRAY)


def _measure_sharpness(lines: np.ndarray) -> float:
    """Return the mean absolute second derivative along each row of `lines`."""
    return cv2.norm(cv2.Sobel(lines, cv2.CV_16S, 2, 0, ksize=1), cv2.NORM_L1) / lines.size
