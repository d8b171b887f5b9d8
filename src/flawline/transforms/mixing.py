"""Mosaic and CutMix, which compose one sample from several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flawline.structures.sample import Sample
from flawline.structures.target import concatenate_targets
from flawline.transforms.geometric import translate_target
from flawline.transforms.visibility import clip_target, remove_occluded_boxes

_MOSAIC_CENTER_RANGE = (0.2, 0.8)  # as fractions of the sample's sides
_CUTMIX_SIDE_RANGE = (0.3, 0.7)  # likewise
_CELL_DIRECTIONS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])


@dataclass(frozen=True)
class MosaicCell:
    """One of a mosaic's four rectangles.

    Attributes:
        origin: (2,), its top-left corner in the mosaic's pixels.
        size: (2,), its width and height.
        direction: (2,), -1 or 1 in x and in y, from the mosaic's center toward the cell.
    """

    origin: np.ndarray
    size: np.ndarray
    direction: np.ndarray


def draw_mosaic_cells(size: np.ndarray, rng: np.random.Generator) -> list[MosaicCell]:
    """Draw the center of a mosaic of `size`, and return its cells in row-major order."""
    center = (size * rng.uniform(*_MOSAIC_CENTER_RANGE, 2)).astype(int)
    return [
        MosaicCell(
            origin=np.where(direction < 0, 0, center),
            size=np.where(direction < 0, center, size - center),
            direction=direction,
        )
        for direction in _CELL_DIRECTIONS
    ]


def compose_mosaic(
    patches: Sequence[Sample], cells: Sequence[MosaicCell], size: np.ndarray
) -> Sample:
    """Return the sample of `size` in which each of `patches` fills its cell."""
    canvas = np.empty((size[1], size[0], *patches[0].image.shape[2:]), np.uint8)
    targets = []
    for patch, cell in zip(patches, cells, strict=True):
        (x, y), (width, height) = cell.origin, cell.size
        canvas[y : y + height, x : x + width] = patch.image
        targets.append(translate_target(patch.target, x, y))
    return Sample(canvas, concatenate_targets(targets))


def draw_cutmix_box(size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the integer box (4,) that CutMix replaces in a sample of `size`."""
    box_size = (size * rng.uniform(*_CUTMIX_SIDE_RANGE, 2)).astype(int)
    start = rng.integers(0, size - box_size + 1)
    return np.concatenate([start, start + box_size])


def apply_cutmix(base: Sample, overlay: Sample, box: np.ndarray) -> Sample:
    """Return `base` with the region `box` replaced by the same region of `overlay`."""
    x0, y0, x1, y1 = box
    image = base.image.copy()
    image[y0:y1, x0:x1] = overlay.image[y0:y1, x0:x1]
    targets = [remove_occluded_boxes(base.target, box), clip_target(overlay.target, box)]
    return Sample(image, concatenate_targets(targets))
