"""Photometric transforms of a uint8 image, (H, W) or (H, W, 3) in BGR. Targets do not change."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.config.params import AugmentParams

_PIXEL_VALUES = np.arange(256, dtype=np.float32)
_MONOCHROME_NOISE_PROBABILITY = 0.5


@dataclass(frozen=True)
class ExposureParams:
    """The factors on an image's brightness (`gain`) and on its `contrast` around the mean."""

    gain: float
    contrast: float


@dataclass(frozen=True)
class ColorParams:
    """The factor on an image's `saturation`, and the shift of its hue."""

    saturation: float
    hue_degrees: float


@dataclass(frozen=True)
class SaltAndPepperParams:
    """Boolean masks (H, W) of the pixels that become white and black. Black takes precedence."""

    white_mask: np.ndarray
    black_mask: np.ndarray


def draw_exposure(policy: AugmentParams, rng: np.random.Generator) -> ExposureParams:
    """Draw the small change of brightness and contrast that every source image gets."""
    gain, contrast = 1 + rng.uniform(-1, 1, 2) * policy.exposure
    return ExposureParams(gain, contrast)


def draw_lighting(policy: AugmentParams, rng: np.random.Generator) -> ExposureParams:
    """Draw a larger, log-uniform change of brightness, with a loss of contrast."""
    gain, contrast = policy.lighting_factor ** rng.uniform([-1, -0.5], [1, 0])
    return ExposureParams(gain, contrast)


def adjust_brightness_contrast(image: np.ndarray, params: ExposureParams) -> np.ndarray:
    """Return `image` with its contrast scaled around its mean, and then its brightness."""
    channel_count = 1 if image.ndim == 2 else 3
    mean = np.mean(cv2.mean(image)[:channel_count])
    table = params.gain * (mean + params.contrast * (_PIXEL_VALUES - mean))
    return cv2.LUT(image, _convert_to_uint8(table))


def draw_color(policy: AugmentParams, rng: np.random.Generator) -> ColorParams:
    """Draw a change of saturation and hue."""
    saturation_change, hue_degrees = rng.uniform(-1, 1, 2) * (policy.saturation, policy.hue)
    return ColorParams(1 + saturation_change, hue_degrees)


def adjust_hue_saturation(image: np.ndarray, params: ColorParams) -> np.ndarray:
    """Return the BGR `image` with its saturation scaled and its hue shifted."""
    # OpenCV stores a hue in units of two degrees.
    hue = (np.rint(_PIXEL_VALUES + params.hue_degrees / 2) % 180).astype(np.uint8)
    saturation = _convert_to_uint8(_PIXEL_VALUES * params.saturation)
    table = np.dstack([hue, saturation, _convert_to_uint8(_PIXEL_VALUES)])
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2BGR)


def apply_blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return `image` with a Gaussian blur of `sigma` pixels, or unchanged if `sigma` is 0."""
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image


def draw_gaussian_noise(
    image_shape: tuple[int, ...], sigma: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw float32 noise of `sigma` grey levels, which broadcasts to `image_shape`.

    In a color image it is either independent between the channels or common to them.
    """
    is_monochrome = len(image_shape) == 3 and rng.random() < _MONOCHROME_NOISE_PROBABILITY
    shape = (*image_shape[:2], 1) if is_monochrome else image_shape
    return sigma * rng.standard_normal(shape, np.float32)


def add_noise(image: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the sum of `image` and `noise`, rounded and saturated."""
    return _convert_to_uint8(image + noise)


def draw_salt_and_pepper(
    image_shape: tuple[int, ...], fraction: float, rng: np.random.Generator
) -> SaltAndPepperParams:
    """Draw the `fraction` of the pixels that is replaced, half by white and half by black."""
    values = rng.random(image_shape[:2], np.float32)
    return SaltAndPepperParams(white_mask=values < fraction, black_mask=values < fraction / 2)


def add_salt_and_pepper(image: np.ndarray, params: SaltAndPepperParams) -> np.ndarray:
    """Return a copy of `image` with the pixels of `params` set to white and to black."""
    noisy_image = image.copy()
    noisy_image[params.white_mask] = 255
    noisy_image[params.black_mask] = 0
    return noisy_image


def _convert_to_uint8(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)
