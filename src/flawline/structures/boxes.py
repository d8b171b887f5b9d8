"""Box geometry. Every box is (x0, y0, x1, y1) in pixels from the image's top-left edge."""

import numpy as np

from flawline.structures.geometry import Size


def get_box_sizes(boxes: np.ndarray) -> np.ndarray:
    """Return the widths and heights (..., 2) of `boxes` (..., 4). An inverted side counts as 0."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    """Return the areas (...) of `boxes` (..., 4)."""
    sizes = get_box_sizes(boxes)
    return sizes[..., 0] * sizes[..., 1]


def compute_enclosing_box(boxes: np.ndarray) -> np.ndarray:
    """Return the smallest box (4,) that contains all of `boxes` (N, 4)."""
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def clip_boxes(boxes: np.ndarray, bounds: np.ndarray | tuple[int, int, int, int]) -> np.ndarray:
    """Return `boxes` (..., 4) with every coordinate clipped to the box `bounds`."""
    x0, y0, x1, y1 = bounds
    low, high = np.array([(x0, y0, x0, y0), (x1, y1, x1, y1)], boxes.dtype)
    return np.minimum(np.maximum(boxes, low), high)  # np.clip has more overhead on a short array


def rescale_boxes(boxes: np.ndarray, source_size: Size, target_size: Size) -> np.ndarray:
    """Return `boxes` (..., 4) of an image that is resized from `source_size` to `target_size`."""
    x_scale, y_scale = target_size[0] / source_size[0], target_size[1] / source_size[1]
    return boxes * np.array([x_scale, y_scale, x_scale, y_scale], np.float32)


def compute_pairwise_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection areas (N, M) of the boxes `first` (N, 4) and `second` (M, 4)."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    height = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    return width * height


def compute_pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoUs (N, M) of the boxes `first` (N, 4) and `second` (M, 4)."""
    intersections = compute_pairwise_intersection(first, second)
    unions = compute_areas(first)[:, None] + compute_areas(second) - intersections
    return intersections / np.maximum(unions, 1e-9)
