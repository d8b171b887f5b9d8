"""Correlated groups: the sets of images that a confidence interval treats as one observation.

They are derived from two fields of `ImageRecord`, and are not stored in the data set:

- Images with the same `split_group` (copies, near-duplicates, one part) are in the same group.
- If no record has a `part_id`, groups are also merged where they appear to show the same defect,
  as when a fixed camera records a growing pit. A `part_id` is more reliable than that heuristic.
"""

import cv2
import numpy as np

from flawline.data.components import Edge, find_connected_components
from flawline.data.dataset import Dataset, ImageRecord
from flawline.structures.boxes import compute_areas, compute_pairwise_intersection, get_box_sizes
from flawline.utils.parallel import map_images

_PATCH_SIDE = 32  # pixels, after resizing
_MIN_CONTEXT_RADIUS = 64  # pixels around a defect's centre
_MIN_OVERLAP = 0.5  # intersection over the smaller box, rather than IoU, because a defect can grow
_MIN_CONTEXT_CORRELATION = 0.4
_MAX_BOXES_PER_IMAGE = 3
_CHUNK_SIZE = 512  # rows of a pairwise matrix, so that memory is linear in the number of boxes


def find_correlated_groups(dataset: Dataset, records: list[ImageRecord]) -> np.ndarray:
    """Return each record's correlated group (N,), as the index of the group's first record."""
    first_index_by_split_group: dict[int, int] = {}
    edges: list[Edge] = []
    for index, record in enumerate(records):
        edges.append((first_index_by_split_group.setdefault(record.split_group, index), index))
    if not dataset.index.has_part_ids:
        edges += _find_repeated_defects(dataset, records)
    return np.array(find_connected_components(len(records), edges))


def _find_repeated_defects(dataset: Dataset, records: list[ImageRecord]) -> list[Edge]:
    """Return the index pairs of `records` with a defect in the same location and context."""
    defective_indices = [index for index, record in enumerate(records) if record.labels]
    if not defective_indices:
        return []

    def compute_descriptors(record: ImageRecord) -> list[np.ndarray]:
        image = dataset.read_image(record)
        return [_compute_context_descriptor(image, box) for box in _get_largest_boxes(record)]

    defective_records = [records[index] for index in defective_indices]
    file_sizes = [record.length for record in defective_records]
    descriptors = np.concatenate(
        list(map_images(compute_descriptors, defective_records, file_sizes))
    )
    boxes_by_image = [_get_largest_boxes(record) for record in defective_records]
    boxes = np.concatenate(boxes_by_image)
    areas = compute_areas(boxes)
    record_indices = np.repeat(defective_indices, list(map(len, boxes_by_image)))

    edges: list[Edge] = []
    for start in range(0, len(boxes), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        min_intersections = _MIN_OVERLAP * np.minimum(areas[chunk, None], areas)
        is_same_location = compute_pairwise_intersection(boxes[chunk], boxes) >= min_intersections
        is_same_context = descriptors[chunk] @ descriptors.T >= _MIN_CONTEXT_CORRELATION
        rows, columns = np.nonzero(is_same_location & is_same_context)
        edges += zip(
            record_indices[start + rows].tolist(), record_indices[columns].tolist(), strict=True
        )
    return edges


def _get_largest_boxes(record: ImageRecord) -> np.ndarray:
    boxes = record.get_target().boxes
    return boxes[np.argsort(-compute_areas(boxes), kind="stable")[:_MAX_BOXES_PER_IMAGE]]


def _compute_context_descriptor(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the high-pass texture around `box` as a unit vector, or zeros if there is too little.

    The box itself is masked out, because different defects of one class are often similar.
    """
    center = (box[:2] + box[2:]) / 2
    radius = np.maximum(1.5 * get_box_sizes(box), _MIN_CONTEXT_RADIUS)
    x0, y0 = np.maximum(center - radius, 0).astype(int)
    x1, y1 = np.minimum(np.ceil(center + radius), image.shape[1::-1]).astype(int)
    size = (_PATCH_SIDE, _PATCH_SIDE)
    patch = cv2.resize(image[y0:y1, x0:x1], size, interpolation=cv2.INTER_AREA).astype(np.float32)
    patch = patch.reshape(*size, -1).mean(axis=2)
    patch -= cv2.GaussianBlur(patch, (0, 0), 1.5)

    patch_box = (box - (x0, y0, x0, y0)) * _PATCH_SIDE / np.tile([x1 - x0, y1 - y0], 2)
    padded_box = patch_box + np.array([-2, -2, 2, 2])
    left, top, right, bottom = np.rint(padded_box).clip(min=0).astype(int)
    patch[top:bottom, left:right] = 0
    # If the defect fills most of the image, the few remaining pixels would correlate by chance.
    if np.count_nonzero(patch) < patch.size / 2:
        patch[:] = 0
    return patch.ravel() / max(float(np.linalg.norm(patch)), 1e-6)
