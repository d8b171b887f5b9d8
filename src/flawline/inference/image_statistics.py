"""Statistics of an image's light, focus, colour and layout, from a lattice of rows and columns.

The lattice keeps the time proportional to the image's perimeter and not to its area. On a small
image the overhead of each numpy call dominates, so both axes are in one array.
"""

import functools
import math
import operator
from typing import NamedTuple

import cv2
import numpy as np

GRID_SIDE = 8  # cells along each axis

_LINE_COUNT = 2 * GRID_SIDE  # along each axis
_LINE_POOLING = np.eye(GRID_SIDE, dtype=np.float32).repeat(2, axis=1) / 2
_LINE_MEAN = np.full((1, _LINE_COUNT), 1 / _LINE_COUNT, np.float32)
_MIN_LENGTH = 32
_MIN_REPEAT_OFFSET = 10  # pixels; shorter lags describe the texture and JPEG's blocks
_BAND_PERIODS = ((32, 12), (10, 5), (3, 2))  # pixels: texture, detail and noise
_MIN_AMPLITUDE = 0.1  # grey levels, which keeps ratios and logarithms finite
_CELL_OFFSETS = np.array([[4], [0.25], [0.25]], np.float32)  # the same for each cell feature


class GlobalStatistics(NamedTuple):
    """Statistics of the whole image. Each is positive, so that it has a logarithm."""

    brightness: float  # mean grey level
    contrast: float  # standard deviation of the cells' grey levels, relative to the brightness
    texture: float  # gradient amplitude in the texture band, relative to the brightness
    detail: float  # the same in the detail band
    noise: float  # gradient amplitude in the noise band, in grey levels
    sharpness: float  # ratio of the detail band's amplitude to the noise band's
    anisotropy: float  # ratio of the horizontal to the vertical amplitude in the noise band
    coherence: float  # 1 for a texture without a direction, such as noise; more for grinding marks
    blue_ratio: float  # to green
    red_ratio: float
    chroma: float  # 1 plus the mean absolute difference of red and blue, so 1 for a grey image
    repetition: float  # e to the largest cepstral peak, which a copied band of the image causes


class ImageStatistics(NamedTuple):
    """The statistics of the whole image, and of each cell of a grid on it."""

    overall: GlobalStatistics
    cells: np.ndarray  # (3, GRID_SIDE²): log brightness, x gradient and y gradient, each centred


class _Lattice(NamedTuple):
    """The sampling and pooling for one image shape. Lines are edge-padded to the length L."""

    pixel_indices: np.ndarray  # (3, _LINE_COUNT, L + 1): rows, columns, and the rows below the rows
    position_pooling: np.ndarray  # (2, L, GRID_SIDE), along x and along y
    band_pooling: np.ndarray  # (2, L, bands)


def compute_statistics(image: np.ndarray) -> ImageStatistics:
    """Return the statistics of the uint8 `image`.

    `image` is resized but not enhanced, since enhancement would hide a loss of illumination.
    """
    lattice = _create_lattice(image.shape)
    lines = image.take(lattice.pixel_indices).astype(np.float32)
    gradients = lines[:2, :, 1:] - lines[:2, :, :-1]

    cells = np.empty((3, GRID_SIDE, GRID_SIDE), np.float32)
    cells[0] = _LINE_POOLING @ lines[0, :, :-1] @ lattice.position_pooling[0]
    cells[1:] = _LINE_POOLING @ np.abs(gradients) @ lattice.position_pooling
    mean, deviation = cv2.meanStdDev(cells[0])
    brightness = mean.item() + 1
    cells = np.log(cells.reshape(3, -1) + _CELL_OFFSETS)
    cells -= np.sort(cells)[:, GRID_SIDE**2 // 2, None]

    power = _compute_power_spectra(gradients)
    (x_power,), (y_power,) = (power @ lattice.band_pooling).tolist()
    texture, detail, noise = map(math.sqrt, map(operator.add, x_power, y_power))
    overall = GlobalStatistics(
        brightness,
        (deviation.item() + _MIN_AMPLITUDE) / brightness,
        texture / brightness,
        detail / brightness,
        noise,
        detail / noise,
        math.sqrt(x_power[2] / y_power[2]),
        _measure_coherence(lines[0], lines[2], x_power[1] / y_power[1]),
        *_measure_color(image, lattice.pixel_indices[0], lines[0]),
        math.exp(_find_cepstral_peak(power[:, 0])),
    )
    return ImageStatistics(overall, cells)


def _measure_color(
    image: np.ndarray, green_indices: np.ndarray, green: np.ndarray
) -> tuple[float, float, float]:
    """Return the blue ratio, the red ratio and the chroma at the pixels of `green`."""
    if image.ndim == 2:
        return 1, 1, 1
    blue, red = image.take(green_indices - 1), image.take(green_indices + 1)
    blue_mean, green_mean, red_mean = (cv2.mean(lines)[0] + 1 for lines in (blue, green, red))
    chroma = 1 + cv2.norm(blue, red, cv2.NORM_L1) / blue.size
    return blue_mean / green_mean, red_mean / green_mean, chroma


def _measure_coherence(rows: np.ndarray, rows_below: np.ndarray, axis_power_ratio: float) -> float:
    """Combine the anisotropy between the two axes with that between the two diagonals."""
    diagonal = cv2.norm(rows_below[:, 1:], rows[:, :-1]) + 1
    antidiagonal = cv2.norm(rows_below[:, :-1], rows[:, 1:]) + 1
    axis_anisotropy = math.log(axis_power_ratio) / 2
    diagonal_anisotropy = 2 * math.log(diagonal / antidiagonal)
    return math.exp(math.hypot(axis_anisotropy, diagonal_anisotropy))


def _compute_power_spectra(gradients: np.ndarray) -> np.ndarray:
    """Return each axis's mean power (2, 1, L), at the real parts of OpenCV's packed layout."""
    length = gradients.shape[2]
    spectra = cv2.dft(gradients.reshape(-1, length), flags=cv2.DFT_ROWS).reshape(gradients.shape)
    power = _LINE_MEAN @ (spectra * spectra)
    power[..., 1:-1:2] += power[..., 2::2]
    return power + _MIN_AMPLITUDE**2 * length


def _find_cepstral_peak(power: np.ndarray) -> float:
    """Return the largest cepstral value of the spectra `power` (2, L), from _MIN_REPEAT_OFFSET."""
    log_power = np.log(power)
    log_power[:, 2::2] = 0  # the imaginary parts
    cepstra = cv2.idft(log_power, flags=cv2.DFT_ROWS | cv2.DFT_SCALE)
    return cv2.minMaxLoc(cepstra[:, _MIN_REPEAT_OFFSET : power.shape[1] // 2 + 1])[1]


@functools.lru_cache(32)
def _create_lattice(shape: tuple[int, ...]) -> _Lattice:
    """Return the lattice for images of `shape`. In a BGR image, it samples the green channel."""
    height, width = shape[:2]
    channel_count = math.prod(shape[2:])
    length = 2 * cv2.getOptimalDFTSize(math.ceil(max(_MIN_LENGTH, width, height) / 2))
    positions = np.arange(length + 1)
    line_centers = np.arange(_LINE_COUNT)[:, None] + 0.5
    row_y = (line_centers * height / _LINE_COUNT).astype(int)
    column_x = (line_centers * width / _LINE_COUNT).astype(int)
    next_row_y = (row_y + 1).clip(max=height - 1)
    x, y = positions.clip(max=width - 1), positions.clip(max=height - 1)
    pixel_indices = np.array([row_y * width + x, y * width + column_x, next_row_y * width + x])

    sides = np.array([width, height])[:, None, None]
    indices = positions[:-1, None]
    is_in_cell = indices * GRID_SIDE // sides == np.arange(GRID_SIDE)
    periods = 2 * length / (indices + 1)  # of the real parts, which are at the odd indices
    max_periods, min_periods = np.transpose(_BAND_PERIODS)
    is_in_band = (indices % 2 == 1) & (periods <= max_periods) & (periods >= min_periods)
    return _Lattice(
        pixel_indices * channel_count + channel_count // 2,
        (is_in_cell / is_in_cell.sum(axis=1, keepdims=True).clip(min=1)).astype(np.float32),
        (is_in_band / (is_in_band.sum(axis=0) * sides)).astype(np.float32),
    )
