"""Simulated failures of the illumination, the lens, the sensor and the camera's connection."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class Degradation:
    """A change of the imaging conditions. The defaults change nothing.

    Attributes:
        gain: The factor on the brightness.
        contrast: The factor on each pixel's difference from the mean.
        blur_x: The horizontal standard deviation of a Gaussian blur, in pixels.
        blur_y: The vertical one.
        noise: The standard deviation of Gaussian noise, in grey levels.
    """

    gain: float = 1
    contrast: float = 1
    blur_x: float = 0
    blur_y: float = 0
    noise: float = 0

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the uint8 `image` under these conditions, without modifying it."""
        if (self.gain, self.contrast) != (1, 1):
            offset = (1 - self.contrast) * float(image[::4, ::4].mean())
            image = cv2.convertScaleAbs(image, None, self.gain * self.contrast, self.gain * offset)
        if self.blur_x or self.blur_y:
            width, height = (2 * round(3 * sigma) + 1 for sigma in (self.blur_x, self.blur_y))
            image = cv2.GaussianBlur(image, (width, height), self.blur_x, sigmaY=self.blur_y)
        return add_noise(image, self.noise) if self.noise else image

    def __str__(self) -> str:
        changes = []
        if self.gain != 1:
            changes.append(f"light at {self.gain:.0%}")
        if self.contrast != 1:
            changes.append(f"contrast at {self.contrast:.0%}")
        if sigma := max(self.blur_x, self.blur_y):
            blur = f"blur of {sigma:.2g} px"
            direction = "horizontal" if self.blur_x else "vertical"
            changes.append(blur if self.blur_x == self.blur_y else f"{direction} {blur}")
        if self.noise:
            changes.append(f"noise of {self.noise:g} grey levels")
        return ", ".join(changes) or "unaltered"

    def includes_degradation(self, other: "Degradation") -> bool:
        """Return whether this is at least as severe as `other` in every respect."""
        return (
            min(1, self.gain) <= other.gain <= max(1, self.gain)
            and self.contrast <= other.contrast
            and self.blur_x >= other.blur_x
            and self.blur_y >= other.blur_y
            and self.noise >= other.noise
        )


@functools.cache
def _create_noise_pool() -> np.ndarray:
    # Sampling new noise for each image would take longer than inspecting it.
    return np.random.default_rng(0).standard_normal(2**21, np.float32)


def add_noise(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return the uint8 `image` with Gaussian noise of `sigma` grey levels, equal in all channels.

    The noise is a deterministic function of the image's content.
    """
    start = int(image[::16, ::16].sum()) % 2**20
    pixel_count = image.shape[0] * image.shape[1]
    noise = np.rint(sigma * _create_noise_pool()[start : start + pixel_count]).astype(np.int16)
    noise = np.resize(noise, image.shape[:2])
    return cv2.add(image, cv2.merge([noise] * 3) if image.ndim == 3 else noise, dtype=cv2.CV_8U)


def _cover_region(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill a corner of at least a sixth of `image` with noisy black, white or its mean colour."""
    size = np.array(image.shape[:2])
    extent = np.ceil(size * rng.uniform(0.4, 1.1, 2).clip(max=1)).astype(int)
    height, width = extent
    top, left = rng.choice([0, 1], 2) * (size - extent)
    covered = image.copy()
    region = covered[top : top + height, left : left + width]
    if rng.random() < 0.6:
        region[:] = image[::4, ::4].mean(axis=(0, 1))
    else:
        region[:] = rng.choice([0, 20, 255])
    region[:] = add_noise(region, rng.choice([0, 2, 4, 8]))
    return covered


def _repeat_band(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace the last 30 to 50% of the rows or of the columns by the first ones."""
    axis = int(rng.integers(2))
    side = image.shape[axis]
    period = math.ceil(side * rng.uniform(0.5, 0.7))
    return image.take(np.arange(side) % period, axis)


def _remove_part(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return noise around the mean colour of `image`."""
    background = np.empty_like(image)
    background[:] = image[::4, ::4].mean(axis=(0, 1))
    return add_noise(background, rng.choice([0, 2, 4, 8, 12]))


# These hide defects from any model, so no bundle accepts them.
OCCLUSIONS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "a region covered": _cover_region,
    "a band repeated": _repeat_band,
    "no part in view": _remove_part,
}
