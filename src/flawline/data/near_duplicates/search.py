"""Detection of images that show the same physical part, from its surface texture.

All images from a fixed camera correlate, so a pair is connected only if its correlation exceeds a
baseline by a margin. The baseline is an image's correlation with its other neighbours or, where
those may all show its own part, with random images. `shared_patterns` then removes the edges
between different parts that have one design.
"""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from flawline.data.components import Edge, find_connected_components
from flawline.data.near_duplicates.neighbor_search import find_nearest_neighbors
from flawline.data.near_duplicates.pair_comparison import PairComparator
from flawline.data.near_duplicates.shared_patterns import remove_pattern_edges
from flawline.data.near_duplicates.surface_features import SurfaceFeatures

_NEIGHBOR_COUNT = 16
_RANDOM_COUNT = 8
_MIN_MARGIN = 0.29  # fraction of the distance from the baseline to a perfect correlation
_LOCAL_SLOPE, _RANDOM_SLOPE = 0.5, 1.0  # random images understate how similar other parts can be
# A smooth surface shows only its illumination, which has so few shapes that two agree by chance.
_MAX_SMOOTH_CURVATURE, _MIN_SMOOTH_MARGIN = 1.25, 0.7  # median Laplacian in grey levels
_MIN_CLUSTER_EXCESS = 0.15  # of the neighbours' baseline over the random one


def find_near_duplicate_pairs(
    thumbnails: Sequence[np.ndarray], boxes: Sequence[np.ndarray]
) -> list[Edge]:
    """Return index pairs that show one part.

    `thumbnails` come from `create_thumbnail`. `boxes` holds each image's (B, 4) defect boxes as
    fractions of its width and height.
    """
    image_count = len(thumbnails)
    if image_count < 3:
        return []
    indices = np.arange(image_count)
    features = SurfaceFeatures(thumbnails)
    descriptors = features.compute_descriptors()
    keys = features.compute_index_keys()
    is_smooth = np.array([_is_smooth(thumbnail) for thumbnail in thumbnails])

    def select_edges(
        subset: np.ndarray,
        neighbors: np.ndarray,
        scores: np.ndarray,
        baselines: np.ndarray,
        slope: float,
    ) -> set[Edge]:
        """Return the pairs of `subset` (M,) and `neighbors` (M, K) with a sufficient margin.

        `scores` is (M, K). The required margin grows by `slope` times the baseline.
        """
        baseline = np.maximum(baselines[subset, None], baselines[neighbors]).clip(0, 1)
        required_margin = np.maximum(
            _MIN_MARGIN + slope * baseline,
            _MIN_SMOOTH_MARGIN * (is_smooth[subset, None] & is_smooth[neighbors]),
        )
        rows, columns = np.nonzero((scores - baseline) / (1.0001 - baseline) > required_margin)
        pairs = np.sort([subset[rows], neighbors[rows, columns]], axis=0)
        return set(zip(*pairs.tolist(), strict=True))

    neighbors = find_nearest_neighbors(descriptors, keys, _NEIGHBOR_COUNT)
    scores = features.compute_scores(indices, neighbors)
    local_baselines = _compute_baselines(scores)
    edges = select_edges(indices, neighbors, scores, local_baselines, _LOCAL_SLOPE)

    offsets = np.random.default_rng(0).integers(1, image_count, (image_count, _RANDOM_COUNT))
    random_indices = (indices[:, None] + offsets) % image_count
    random_baselines = _compute_baselines(features.compute_scores(indices, random_indices))
    random_baselines = np.maximum(random_baselines, np.median(random_baselines))
    baselines = np.where(
        local_baselines > random_baselines + _MIN_CLUSTER_EXCESS, random_baselines, local_baselines
    )
    edges |= select_edges(indices, neighbors, scores, baselines, _RANDOM_SLOPE)

    # A burst of images fills its own neighbour lists, which hides other bursts of the same part.
    component_sizes = Counter(find_connected_components(image_count, edges))
    burst_roots = np.array(
        [root for root, size in component_sizes.items() if size > _NEIGHBOR_COUNT]
    )
    if len(burst_roots) > 1:
        nearest = find_nearest_neighbors(
            descriptors[burst_roots], keys[burst_roots], _NEIGHBOR_COUNT
        )
        neighbors = burst_roots[nearest]
        scores = features.compute_scores(burst_roots, neighbors)
        edges |= select_edges(burst_roots, neighbors, scores, baselines, _RANDOM_SLOPE)
    return remove_pattern_edges(sorted(edges), PairComparator(features, thumbnails, boxes))


def _compute_baselines(scores: np.ndarray) -> np.ndarray:
    """Return the lower quartile (N,) of each image's `scores` (N, K)."""
    return np.quantile(scores, 0.25, axis=1, method="lower")


def _is_smooth(thumbnail: np.ndarray) -> bool:
    return bool(np.median(np.abs(cv2.Laplacian(thumbnail, -1))) <= _MAX_SMOOTH_CURVATURE)
