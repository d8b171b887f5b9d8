"""The relations that keep images in one split: same part, copies and near-duplicates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from flawline.data.components import Edge
from flawline.data.ingest.validation import ValidatedImage
from flawline.data.near_duplicates.search import find_near_duplicate_pairs
from flawline.structures.parts import get_part_id
from flawline.utils.errors import FlawlineError

_ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{20,}\.\w+$")


def assign_part_ids(images: Sequence[ValidatedImage], group_by: str | None) -> list[str | None]:
    """Return each image's part id. Raises FlawlineError if `group_by` is set and matches none."""
    part_ids = [get_part_id(image.name, group_by) for image in images]
    if group_by and all(part_id is None for part_id in part_ids):
        raise FlawlineError(
            f"ingest.group_by matches no image: it is '{group_by}', and the images have paths "
            f"such as {images[0].name}. Correct it."
        )
    return part_ids


def find_split_edges(
    images: Sequence[ValidatedImage], part_ids: Sequence[str | None]
) -> list[Edge]:
    """Return the index pairs of `images` that must be in one split.

    The connected components of these edges are the split groups.
    """
    copy_edges = _connect_equal_keys(image.digest for image in images)
    augmented_copy_edges = _connect_equal_keys(_get_roboflow_source(image) for image in images)
    part_edges = _connect_equal_keys(part_ids)
    # Exact copies are searched once, since they would fill each other's neighbour lists.
    copy_indices = {index for _, index in copy_edges}
    distinct_indices = [index for index in range(len(images)) if index not in copy_indices]
    pairs = find_near_duplicate_pairs(
        [images[index].thumbnail for index in distinct_indices],
        [_get_relative_boxes(images[index]) for index in distinct_indices],
    )
    near_duplicate_edges = [
        (distinct_indices[first], distinct_indices[second]) for first, second in pairs
    ]
    return copy_edges + augmented_copy_edges + part_edges + near_duplicate_edges


def _connect_equal_keys(keys: Iterable[str | None]) -> list[Edge]:
    """Return an edge from each key's first index to each of its later ones. None is no key."""
    first_indices: dict[str, int] = {}
    edges = []
    for index, key in enumerate(keys):
        if key is not None and (first_index := first_indices.setdefault(key, index)) != index:
            edges.append((first_index, index))
    return edges


def _get_roboflow_source(image: ValidatedImage) -> str | None:
    """Return the name of the image that Roboflow derived `image` from, or None."""
    match = _ROBOFLOW_COPY.search(image.name)
    return match[1] if match else None


def _get_relative_boxes(image: ValidatedImage) -> np.ndarray:
    """Return the boxes (N, 4) as fractions of the image's width and height."""
    return np.reshape([box for _, box in image.objects], (-1, 4)) / np.tile(image.size, 2)
