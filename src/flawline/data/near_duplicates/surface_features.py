"""Features of an image's surface texture that lighting, compression and small shifts preserve."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

THUMBNAIL_SIZE = 48

_DCT_SIZE = 16  # coefficients per axis
_BAND = 2, 12  # cycles per image that carry the texture
_MAX_SHIFT = 5  # thumbnail pixels
_MIN_TRANSFORMED_CORRELATION = 0.5
_BATCH_SIZE = 512
_SHIFTS = np.mgrid[-_MAX_SHIFT : _MAX_SHIFT + 1, -_MAX_SHIFT : _MAX_SHIFT + 1].reshape(2, -1).T


class Alignment(NamedTuple):
    """The best alignment of each of M images with each of its K counterparts.

    Attributes:
        scores: (M, K) correlations.
        transforms: (M, K) arguments of `apply_transform`.
        shifts: (M, K, 2). Pixel (y, x) of the transformed image matches (y, x) + shift in the
            counterpart.
    """

    scores: np.ndarray
    transforms: np.ndarray
    shifts: np.ndarray


def create_thumbnail(image: np.ndarray) -> np.ndarray:
    """Return a square, grey float32 image. Repeated halving is OpenCV's fastest box filter."""
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    while max(image.shape) >= 4 * THUMBNAIL_SIZE:
        halved = [side // 2 if side >= 4 * THUMBNAIL_SIZE else side for side in image.shape[::-1]]
        image = cv2.resize(image, halved)
    doubled = cv2.resize(image, (2 * THUMBNAIL_SIZE,) * 2).astype(np.float32)
    return cv2.resize(doubled, (THUMBNAIL_SIZE,) * 2)


def iterate_batches(count: int) -> Iterator[slice]:
    """Return consecutive slices that cover `count` items."""
    return (slice(start, start + _BATCH_SIZE) for start in range(0, count, _BATCH_SIZE))


def apply_transform(image: np.ndarray, transform: int) -> np.ndarray:
    """Apply one of the eight flips and rotations: bit 1 flips y, 2 flips x, 4 then transposes."""
    image = image[:: -1 if transform & 1 else 1, :: -1 if transform & 2 else 1]
    return image.T if transform & 4 else image


def extract_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Return the high-pass filtered logarithm of `thumbnails` (..., S, S), free of illumination."""
    logarithm = np.log(thumbnails + 8)
    detail = logarithm - _blur_images(logarithm, 3)
    detail[np.abs(detail) < 1e-5] = 0  # blank images would otherwise share their rounding errors
    return detail


class SurfaceFeatures:
    """The DCT coefficients and band-limited spectra of N thumbnails."""

    def __init__(self, thumbnails: Sequence[np.ndarray]) -> None:
        self._thumbnails = thumbnails
        count = len(thumbnails)
        self._dct = np.empty((count, _DCT_SIZE, _DCT_SIZE), np.float32)
        self._spectra = np.empty((count, len(_get_frequencies()[0])), np.complex64)
        for batch in iterate_batches(count):
            textures = _extract_textures(np.stack(thumbnails[batch]))
            self._dct[batch] = _compute_dct(textures)
            self._spectra[batch] = _compute_spectra(textures)
        self._mean_amplitude = np.abs(self._spectra).mean(axis=0) + 1e-9
        for batch in iterate_batches(count):
            self._spectra[batch] = self._whiten_spectra(self._spectra[batch])

    def compute_descriptors(self) -> np.ndarray:
        """Return (N, D) DCT amplitudes that rank neighbours. Flips leave them unchanged."""
        amplitudes = np.abs(self._dct) / (np.sqrt((self._dct**2).mean(axis=0)) + 1e-9)
        amplitudes -= amplitudes.mean(axis=0)
        rows, columns = np.triu_indices(_DCT_SIZE)
        symmetric = amplitudes[:, rows, columns] + amplitudes[:, columns, rows]  # for rotations
        flattened = amplitudes.reshape(len(amplitudes), -1)
        return np.hstack([_l2_normalize(flattened), _l2_normalize(symmetric)])

    def compute_index_keys(self) -> np.ndarray:
        """Return (N, E) power spectra that partition the index. They also ignore shifts."""
        y, x = _get_frequencies()
        size = _BAND[1] + 1
        power = np.zeros((len(self._spectra), 2, size, size), np.float32)
        power[:, (y < 0).astype(int), np.abs(y), x] = np.abs(self._spectra) ** 2
        power = np.linalg.norm(power, axis=1)  # a flip swaps the two quadrants
        power -= power.mean(axis=0)
        y, x = y[y >= 0], x[y >= 0]
        upright = power[:, y, x]
        rotated = (upright + power[:, x, y])[:, y <= x]  # a rotation by 90 degrees transposes
        return np.ascontiguousarray(np.hstack([_l2_normalize(upright), _l2_normalize(rotated)]))

    def compute_scores(self, indices: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the (M, K) correlations of images `indices` (M,) with `others` (M, K)."""
        batches = iterate_batches(len(indices))
        return np.concatenate(
            [self.align_images(indices[batch], others[batch]).scores for batch in batches]
        )

    def align_images(self, indices: np.ndarray, others: np.ndarray) -> Alignment:
        """Align the images `indices` (M,) with `others` (M, K), over all transforms and shifts."""
        conjugates = self._spectra[others].conj()
        correlations = _correlate_shifts(self._spectra[indices, None] * conjugates)
        transforms = _select_transforms(self._dct[indices], self._dct[others])
        rows, columns = np.nonzero(transforms)
        if len(rows):
            thumbnails = [
                apply_transform(self._thumbnails[indices[row]], transform)
                for row, transform in zip(rows, transforms[rows, columns], strict=True)
            ]
            spectra = _compute_spectra(_extract_textures(np.stack(thumbnails)))
            transformed_correlations = _correlate_shifts(
                self._whiten_spectra(spectra) * conjugates[rows, columns]
            )
            is_better = transformed_correlations.max(axis=1) > correlations[rows, columns].max(
                axis=1
            )
            correlations[rows[is_better], columns[is_better]] = transformed_correlations[is_better]
            transforms[rows[~is_better], columns[~is_better]] = 0
        return Alignment(correlations.max(axis=2), transforms, _SHIFTS[correlations.argmax(axis=2)])

    def _whiten_spectra(self, spectra: np.ndarray) -> np.ndarray:
        """Keep frequencies that all images have, or one strong stripe, from dominating."""
        relative = spectra / self._mean_amplitude
        return _l2_normalize(relative / np.sqrt(np.abs(relative) + 1e-6))


def _blur_images(images: np.ndarray, sigma: float) -> np.ndarray:
    kernel = cv2.GaussianBlur(np.eye(THUMBNAIL_SIZE, dtype=np.float32), (1, 0), 0, sigmaY=sigma)
    return kernel @ images @ kernel.T


def _extract_textures(thumbnails: np.ndarray) -> np.ndarray:
    """Return the detail at uniform local contrast."""
    detail = extract_detail(thumbnails)
    return detail / np.sqrt(_blur_images(detail**2, 6) + 1e-5)


def _l2_normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def _compute_dct(textures: np.ndarray) -> np.ndarray:
    """Return (N, _DCT_SIZE, _DCT_SIZE) coefficients, of which a flip changes only the signs."""
    phases = np.outer(np.arange(_DCT_SIZE), np.arange(THUMBNAIL_SIZE) + 0.5)
    basis = np.cos(np.pi / THUMBNAIL_SIZE * phases).astype(np.float32)
    return basis @ textures @ basis.T


def _get_frequencies() -> tuple[np.ndarray, np.ndarray]:
    """Return the (y, x) cycles in one half plane of `_BAND`."""
    y, x = np.mgrid[-_BAND[1] : _BAND[1] + 1, : _BAND[1] + 1]
    is_in_band = (np.hypot(y, x) >= _BAND[0]) & (np.hypot(y, x) <= _BAND[1])
    return y[is_in_band], x[is_in_band]


def _compute_spectra(textures: np.ndarray) -> np.ndarray:
    """Return the complex Fourier coefficients (N, F) of `textures` (N, S, S) within `_BAND`."""
    centers = np.arange(THUMBNAIL_SIZE) + 0.5
    edge_distances = np.minimum(centers, THUMBNAIL_SIZE - centers)
    taper = np.sin(np.pi / 2 * np.minimum(edge_distances / 7, 1)) ** 2
    # The band is a small part of a Fourier transform, and faster as two matrix products.
    phases = np.outer(np.arange(THUMBNAIL_SIZE), np.arange(-_BAND[1], _BAND[1] + 1))
    basis = (np.exp(-2j * np.pi / THUMBNAIL_SIZE * phases) * taper[:, None]).astype(np.complex64)
    horizontal = np.ascontiguousarray(basis[:, _BAND[1] :]).view(np.float32)
    y, x = _get_frequencies()
    return (basis.T @ (textures @ horizontal).view(np.complex64))[:, y + _BAND[1], x]


def _correlate_shifts(products: np.ndarray) -> np.ndarray:
    """Convert cross-power spectra (..., F) to the correlation at each of `_SHIFTS` (..., S)."""
    phases = 2 * np.pi / THUMBNAIL_SIZE * np.stack(_get_frequencies(), 1) @ _SHIFTS.T
    basis = np.stack([np.cos(phases), np.sin(phases)], 1).reshape(-1, len(_SHIFTS))
    flat = np.ascontiguousarray(products, np.complex64).view(np.float32).reshape(-1, len(basis))
    return (flat @ basis.astype(np.float32)).reshape(*products.shape[:-1], -1)


def _select_transforms(dct: np.ndarray, other_dct: np.ndarray) -> np.ndarray:
    """Return the (M, K) transforms under which the DCTs correlate best, or 0 if none does."""
    signs = (-1) ** np.arange(_DCT_SIZE, dtype=np.float32)
    flips = np.stack([dct, dct * signs[:, None], dct * signs, dct * signs[:, None] * signs], 1)
    variants = np.concatenate([flips, flips.swapaxes(2, 3)], 1).reshape(len(dct), 8, -1)
    others = _l2_normalize(other_dct.reshape(*other_dct.shape[:2], -1))
    correlations = others @ _l2_normalize(variants).swapaxes(1, 2)
    return correlations.argmax(axis=2) * (correlations.max(axis=2) > _MIN_TRANSFORMED_CORRELATION)
