"""Selection of the model's input geometry from the sizes of the training images and boxes."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from flawline.data.dataset import ImageRecord
from flawline.postprocess.full_image import needs_full_image_pass
from flawline.structures.boxes import compute_areas, get_box_sizes
from flawline.structures.geometry import SIZE_DIVISOR, InputGeometry, Size, round_to_divisor
from flawline.structures.polygons import compute_filled_area
from flawline.structures.target import concatenate_targets

# Areas and sides are in pixels after resizing.
_DEFAULT_AREA = 256**2  # of an image whose boxes need no more
_MAX_CROP_AREA = 352**2
_MAX_UNTILED_AREA = 1024 * 1056
_MAX_FULL_IMAGE_AREA = 4_000_000
_MIN_BOX_SIZE = 10  # the square root of a detectable box's area
_MIN_BOX_THICKNESS = 3  # the shorter side of a detectable box
_MIN_OUTLINE_THICKNESS = 1  # the area of a detectable outline, divided by its length
_MIN_CROP_SIDE = 192
_TILE_SIDE = 320
_FULL_IMAGE_BOX_FRACTION = 0.7  # of a tile's side, so that both ends of a defect are visible
_MAX_ASPECT_SPREAD = 1.25  # aspect ratios within this factor can be stretched to one size


def select_input_geometry(
    train_records: Sequence[ImageRecord], longer_side: int | None
) -> InputGeometry:
    """Return the geometry with the smallest input at which the defects remain detectable.

    Images are stretched to one size where their shapes and sizes allow it. Otherwise they are
    resized by one factor, and tiled if they are still too large.

    Args:
        train_records: The train split. Without boxes, whole images are stretched to one size.
        longer_side: `ingest.image_size`: the median image's longer side after resizing, in
            pixels. None derives it from the boxes.
    """
    sizes = np.array([record.size for record in train_records])
    max_aspect, min_aspect = np.quantile(sizes[:, 0] / sizes[:, 1], [0.95, 0.05])
    has_uniform_aspect = max_aspect <= _MAX_ASPECT_SPREAD * min_aspect
    median_size = np.median(sizes, axis=0)
    large_size = median_size if has_uniform_aspect else np.quantile(sizes, 0.9, axis=0)

    default_scale = min(1, math.sqrt(_DEFAULT_AREA / median_size.prod()))
    if not any(record.labels for record in train_records):
        scale = longer_side / median_size.max() if longer_side else default_scale
        return InputGeometry(round_to_divisor(scale * median_size))

    stretched_boxes = _group_boxes_by_class(train_records, median_size)
    outline_scale = _compute_outline_scale(train_records)
    required_scale = max(_compute_required_scale(stretched_boxes), outline_scale)
    scale = longer_side / median_size.max() if longer_side else max(default_scale, required_scale)
    area = (scale * large_size).prod()
    # Defects that `longer_side` leaves too small need their aspect ratio, and crops for pasting.
    has_undersized_boxes = scale < required_scale and area <= _MAX_UNTILED_AREA
    if has_uniform_aspect or ((longer_side or area <= _MAX_CROP_AREA) and not has_undersized_boxes):
        input_size = round_to_divisor(scale * median_size)
        if geometry := _select_stretched_geometry(stretched_boxes, scale, input_size, longer_side):
            return geometry

    boxes = _group_boxes_by_class(train_records)
    required_scale = max(_compute_required_scale(boxes), outline_scale)
    scale = float(scale) if longer_side else max(default_scale, required_scale)
    return _select_scaled_geometry(boxes, round(scale, 3), large_size, sizes.max(axis=0))


def _select_stretched_geometry(
    boxes_by_class: list[np.ndarray], scale: float, input_size: Size, longer_side: int | None
) -> InputGeometry | None:
    """Return the geometry that stretches images to `input_size`, or None if that is too large."""
    area = math.prod(input_size)
    crop_size = _select_crop_size(boxes_by_class, scale, input_size)
    # Crops also enable pasting and stretching, so they are used wherever they halve a sample.
    halves_sample = crop_size and not longer_side and 2 * math.prod(crop_size) <= area
    if not halves_sample and area <= _MAX_CROP_AREA:
        crop_size = None
    max_area = _MAX_UNTILED_AREA if crop_size else 2 * _MAX_CROP_AREA
    if longer_side or area <= max_area:
        return InputGeometry(input_size, crop_size=crop_size)
    return None


def _select_scaled_geometry(
    boxes_by_class: list[np.ndarray], scale: float, large_size: np.ndarray, max_size: np.ndarray
) -> InputGeometry:
    """Return the geometry that resizes images by `scale`.

    `large_size` is the size that few images exceed, and `max_size` the size that none does.
    """
    resized_size = scale * large_size
    crop_size = _select_crop_size(boxes_by_class, scale, round_to_divisor(resized_size))
    if crop_size and resized_size.prod() <= _MAX_UNTILED_AREA:
        untiled_size = np.minimum(max_size, 2 * large_size)
        input_size = round_to_divisor(scale * untiled_size + SIZE_DIVISOR)
        return InputGeometry(input_size, scale, crop_size)
    # Tiles and crops have one size, so the model is trained on fragments of long defects.
    tile_size = round_to_divisor(np.minimum(resized_size, _TILE_SIDE))
    resized_boxes = scale * np.concatenate(boxes_by_class)
    full_image_scale = _select_full_image_scale(resized_boxes, tile_size, resized_size)
    return InputGeometry(tile_size, scale, tile_size, full_image_scale)


def _select_full_image_scale(
    boxes: np.ndarray, tile_size: Size, resized_size: np.ndarray
) -> float | None:
    """Return the factor at which 90% of the `boxes` that exceed a tile fit into one.

    Returns None if no box needs the full-image pass.
    """
    large_boxes = boxes[needs_full_image_pass(boxes, tile_size)]
    if not len(large_boxes):
        return None
    lengths_in_tiles = (get_box_sizes(large_boxes) / tile_size).max(axis=1)
    box_scale = _FULL_IMAGE_BOX_FRACTION / np.quantile(lengths_in_tiles, 0.9)
    area_scale = math.sqrt(_MAX_FULL_IMAGE_AREA / resized_size.prod())
    return round(float(min(0.5, box_scale, area_scale)), 3)


def _group_boxes_by_class(
    records: Sequence[ImageRecord], size: np.ndarray | None = None
) -> list[np.ndarray]:
    """Return each class's boxes (N, 4), in original pixels or after stretching to `size`."""
    resized_size = None if size is None else tuple(size)
    target = concatenate_targets(
        [record.get_target(resized_size) for record in records if record.labels]
    )
    return [target.boxes[target.labels == label] for label in np.unique(target.labels)]


def _compute_required_scale(boxes_by_class: list[np.ndarray]) -> float:
    """Return the factor, at most 1, at which 90% of each class's boxes are detectable."""
    size = min(np.quantile(compute_areas(boxes), 0.1) ** 0.5 for boxes in boxes_by_class)
    thickness = min(np.quantile(get_box_sizes(boxes).min(axis=1), 0.1) for boxes in boxes_by_class)
    return float(min(1, max(_MIN_BOX_SIZE / size, _MIN_BOX_THICKNESS / thickness)))


def _compute_outline_scale(records: Sequence[ImageRecord]) -> float:
    """Return the factor, at most 1, at which 90% of each class's outlines are thick enough.

    The box of a diagonal hairline, or a loose box, is far thicker than the defect. An outline's
    length is taken as the diagonal of its extent. Without outlines, the factor is 0.
    """
    thicknesses_by_label: defaultdict[int, list[float]] = defaultdict(list)
    for target in (record.get_target() for record in records if record.outlines):
        for label, outline in zip(target.labels.tolist(), target.list_outlines(), strict=True):
            if outline and (area := compute_filled_area(outline)):
                length = math.hypot(*np.ptp(np.concatenate(outline), axis=0))
                thicknesses_by_label[label].append(area / length)
    thicknesses = [np.quantile(values, 0.1) for values in thicknesses_by_label.values()]
    return float(min(1, _MIN_OUTLINE_THICKNESS / min(thicknesses, default=math.inf)))


def _select_crop_size(
    boxes_by_class: list[np.ndarray], scale: float, resized_size: Size
) -> Size | None:
    """Return a crop size that holds most of each class's median box, or None if it is too large."""
    median_sizes = [np.median(get_box_sizes(boxes), axis=0) for boxes in boxes_by_class]
    box_size = np.max(median_sizes, axis=0)
    crop_size = np.minimum(np.maximum(1.5 * scale * box_size, _MIN_CROP_SIDE), resized_size)
    area_ratio = crop_size.prod() / _MAX_CROP_AREA
    if area_ratio > 2 or crop_size.max() > 2 * _TILE_SIDE:
        return None
    return round_to_divisor(crop_size / math.sqrt(max(1, area_ratio)))
