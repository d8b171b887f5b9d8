"""Geometric transforms of one image and its target. Sizes and points are (x, y) in pixels."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.config.params import AugmentParams
from flawline.structures.boxes import get_box_sizes
from flawline.structures.geometry import PAD_VALUE, Size, get_image_size
from flawline.structures.polygons import transform_outline
from flawline.structures.sample import Sample
from flawline.structures.target import Target, rescale_target
from flawline.transforms.visibility import clip_target

_INTERPOLATION_MARGIN = 4  # source pixels beyond a crop's outline that cubic sampling may read


@dataclass(frozen=True)
class AffineParams:
    """The map from a source point p to `linear @ p + translation` on an output canvas.

    Attributes:
        linear: (2, 2), the flips, rotation and scale.
        translation: (2,).
        output_size: (2,), the canvas's width and height.
        source_box: The integer region (4,) of the source that is read, from whose top-left corner
            p is measured. None reads the whole source.
    """

    linear: np.ndarray
    translation: np.ndarray
    output_size: np.ndarray
    source_box: np.ndarray | None = None


def draw_image_affine(
    image_size: Size, policy: AugmentParams, rng: np.random.Generator
) -> AffineParams:
    """Draw the flips, rotation, scale and translation of a whole image, which keeps its size."""
    size = np.array(image_size)
    linear = _draw_linear_map(policy, rng)
    center = size * (0.5 + rng.uniform(-1, 1, 2) * policy.crop)
    return AffineParams(linear, center - linear @ size / 2, size)


def draw_crop_affine(
    image_size: Size,
    roi: np.ndarray,
    crop_size: np.ndarray,
    policy: AugmentParams,
    rng: np.random.Generator,
) -> AffineParams:
    """Draw a flipped, rotated and stretched crop of `crop_size` that contains the box `roi`."""
    source_size = np.array(image_size)
    linear = _draw_linear_map(policy, rng)
    linear *= (1 + policy.stretch) ** rng.uniform(-1, 1, 2)
    free_space = crop_size - np.abs(linear) @ get_box_sizes(roi)
    # A crop of a larger box stays near its center: a diagonal scratch misses two of its corners.
    offset_range = np.abs(free_space) * (0.25 if (free_space < 0).all() else 1)
    roi_center = crop_size / 2 + rng.uniform(-0.5, 0.5, 2) * offset_range
    image_center = roi_center + linear @ (source_size - roi[:2] - roi[2:]) / 2
    # The image's border stays near the crop's, where it is when the model sees the whole image.
    max_offset = np.abs(np.abs(linear) @ source_size - crop_size) / 2
    max_offset = max_offset + rng.random(2) * policy.crop * crop_size
    image_center = np.clip(image_center, crop_size / 2 - max_offset, crop_size / 2 + max_offset)

    # Only the region that the crop covers is read: OpenCV limits a source's sides to 32,767.
    region_center = source_size / 2 + np.linalg.solve(linear, crop_size / 2 - image_center)
    half_extent = np.abs(np.linalg.inv(linear)) @ crop_size / 2 + _INTERPOLATION_MARGIN
    start = np.clip(region_center - half_extent, 0, source_size - 1).astype(int)
    end = np.maximum(region_center + half_extent, start + 1).astype(int)
    translation = image_center + linear @ (start - source_size / 2)
    return AffineParams(linear, translation, crop_size, np.concatenate([start, end]))


def draw_corner_affine(
    image_size: Size,
    direction: np.ndarray,
    cell_size: np.ndarray,
    policy: AugmentParams,
    rng: np.random.Generator,
) -> AffineParams:
    """Draw the map of a whole image into a mosaic cell, with a corner at the mosaic's center.

    `direction` (2,) is -1 or 1 in x and in y, from the mosaic's center toward the cell.
    """
    source_size = np.array(image_size)
    linear = _draw_linear_map(policy, rng)
    mosaic_center = np.where(direction < 0, cell_size, 0)
    image_center = mosaic_center + direction * (np.abs(linear) @ source_size) / 2
    return AffineParams(linear, image_center - linear @ source_size / 2, cell_size)


def _draw_linear_map(policy: AugmentParams, rng: np.random.Generator) -> np.ndarray:
    """Draw the flips, the rotation and the scale, and return their product (2, 2)."""
    flips = np.where(rng.random(2) < (policy.flip_horizontal, policy.flip_vertical), -1, 1)
    degrees = rng.uniform(-1, 1) * policy.rotation
    if rng.random() < policy.quarter_turn:
        degrees += 90
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    scale = 1 + rng.uniform(-1, 1) * policy.scale
    return scale * np.array([[cos, -sin], [sin, cos]]) * flips


def apply_affine(sample: Sample, params: AffineParams) -> Sample:
    """Return `sample` resampled once by `params`, without the defects that left the canvas."""
    image, target = sample.image, sample.target
    if params.source_box is not None:
        x0, y0, x1, y1 = params.source_box.tolist()
        image, target = image[y0:y1, x0:x1], translate_target(target, -x0, -y0)
    linear, translation = params.linear, params.translation
    width, height = map(int, params.output_size)
    # OpenCV's origin is the center of the first pixel, and a box's origin is that pixel's corner.
    matrix = np.column_stack([linear, translation + linear @ [0.5, 0.5] - 0.5])
    # Bilinear sampling would blur every training image, but not the images at inference.
    image = cv2.warpAffine(
        image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderValue=(PAD_VALUE,) * 3
    )
    corners = target.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) @ linear.T + translation
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)]).astype(np.float32)
    target = target.map_outlines(lambda outline: transform_outline(outline, linear, translation))
    return Sample(image, clip_target(replace(target, boxes=boxes), (0, 0, width, height)))


def translate_target(target: Target, x_offset: int, y_offset: int) -> Target:
    """Return `target` moved by whole pixels."""
    offsets = np.array([x_offset, y_offset, x_offset, y_offset], np.float32)
    target = target.map_outlines(lambda outline: [ring + offsets[:2] for ring in outline])
    return replace(target, boxes=target.boxes + offsets)


def resize_sample(sample: Sample, size: Size) -> Sample:
    """Return `sample` stretched to `size`."""
    target = rescale_target(sample.target, get_image_size(sample.image), size)
    image = cv2.resize(sample.image, size, interpolation=cv2.INTER_CUBIC)
    return Sample(image, target)


def extract_centered_crop(image: np.ndarray, box: np.ndarray, size: Size) -> np.ndarray:
    """Return the crop of `size` that is centered on `box` as far as the image's borders allow.

    Nothing is resampled. An image smaller than `size` is padded on the right and at the bottom.
    """
    width, height = size
    max_start = np.maximum(np.array(get_image_size(image)) - size, 0)
    x0, y0 = np.clip((box[:2] + box[2:] - size) / 2, 0, max_start).astype(int)
    region = image[y0 : y0 + height, x0 : x0 + width]
    crop = np.full((height, width, *image.shape[2:]), PAD_VALUE, np.uint8)
    crop[: region.shape[0], : region.shape[1]] = region
    return crop
