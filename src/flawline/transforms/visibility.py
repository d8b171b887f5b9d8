"""Which defects keep their labels when a transform crops or occludes them."""

from dataclasses import replace

import numpy as np

from flawline.structures.boxes import clip_boxes, compute_areas, get_box_sizes
from flawline.structures.polygons import clip_outline, subtract_box
from flawline.structures.target import Target

_MIN_VISIBLE_FRACTION = 0.25  # of a box's area
_MIN_ELONGATED_ASPECT_RATIO = 3
_MIN_ELONGATED_LENGTH = 16  # pixels of an elongated defect that must stay visible
_LARGE_REGION_SIDE = 96  # a visible region with both sides this long is always kept


def filter_visible_boxes(target: Target, visible_boxes: np.ndarray) -> Target:
    """Return the defects of `target` that are still recognizable, with their `visible_boxes`.

    `visible_boxes` (N, 4) are the visible parts of `target.boxes`, and the outlines are clipped to
    them. No minimum width applies, so hairlines are kept.
    """
    visible_target = replace(target, boxes=visible_boxes)
    min_areas = _MIN_VISIBLE_FRACTION * compute_areas(target.boxes)
    has_min_area = compute_areas(visible_boxes) >= min_areas
    if has_min_area.all():  # the usual case, and that of every good part
        return _clip_outlines(visible_target)
    full_sizes, visible_sizes = get_box_sizes(target.boxes), get_box_sizes(visible_boxes)
    # A short segment of a long scratch is still a scratch, provided that it keeps its width.
    keeps_width = visible_sizes >= 0.5 * full_sizes
    is_segment = ((visible_sizes >= _MIN_ELONGATED_LENGTH) & keeps_width[:, ::-1]).any(axis=1)
    is_elongated = full_sizes.max(axis=1) >= _MIN_ELONGATED_ASPECT_RATIO * full_sizes.min(axis=1)
    is_large = (visible_sizes >= _LARGE_REGION_SIDE).all(axis=1)
    return _clip_outlines(visible_target[has_min_area | (is_segment & is_elongated) | is_large])


def _clip_outlines(target: Target) -> Target:
    """Return `target` with each outline clipped to its box."""
    if target.outlines is None:
        return target
    outlines = [
        None if outline is None else clip_outline(outline, box)
        for outline, box in zip(target.outlines, target.boxes, strict=True)
    ]
    return replace(target, outlines=outlines)


def clip_target(target: Target, bounds: np.ndarray | tuple[int, int, int, int]) -> Target:
    """Return the defects that are recognizable inside the box `bounds`, clipped to it."""
    return filter_visible_boxes(target, clip_boxes(target.boxes, bounds))


def remove_occluded_boxes(target: Target, occluder: np.ndarray) -> Target:
    """Return the defects that are recognizable outside the box `occluder`, shortened by it."""
    boxes = target.boxes.copy()
    occluded_boxes = clip_boxes(target.boxes, occluder)
    is_edge_covered = occluded_boxes == target.boxes  # (N, 4)
    for low, high, other_axis in ((0, 2, [1, 3]), (1, 3, [0, 2])):
        # The occluder shortens a box along one axis only if it spans it along the other.
        is_spanned = is_edge_covered[:, other_axis].all(axis=1)
        for edge, opposite_edge in ((low, high), (high, low)):
            is_moved = is_spanned & is_edge_covered[:, edge]
            boxes[:, edge] = np.where(is_moved, occluded_boxes[:, opposite_edge], boxes[:, edge])
    # A box that was not shortened may be occluded except for a thin border.
    areas = compute_areas(boxes)
    visible_areas = areas - compute_areas(clip_boxes(boxes, occluder))
    keep_mask = visible_areas >= _MIN_VISIBLE_FRACTION * areas
    visible_target = filter_visible_boxes(target[keep_mask], boxes[keep_mask])
    return visible_target.map_outlines(lambda outline: subtract_box(outline, occluder))
