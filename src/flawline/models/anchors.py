"""k-means clustering of box shapes, and the pyramid levels that the clusters require."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from flawline.models.spec import Level

InitMethod = Literal["kmeans++", "farthest", "random"]

_MAX_ITERATIONS = 100
_MAX_SHAPES = 5000  # a sample of this size gives the same clusters, in bounded time
_MIN_DISTANCE = 1e-6  # closer shapes count as identical


def compute_shape_iou(shapes: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return the IoUs (N, K) of concentric boxes with the sizes `shapes` and `centroids`.

    `shapes` (N, 2) and `centroids` (K, 2) are widths and heights.
    """
    widths = np.minimum(shapes[:, :1], centroids[:, 0])
    heights = np.minimum(shapes[:, 1:], centroids[:, 1])
    intersections = widths * heights
    return intersections / (shapes.prod(axis=1)[:, None] + centroids.prod(axis=1) - intersections)


def compute_mean_iou(shapes: np.ndarray, centroids: np.ndarray) -> float:
    """Return the mean IoU of `shapes` (N, 2) with their nearest of `centroids` (K, 2)."""
    return float(compute_shape_iou(shapes, centroids).max(axis=1).mean())


def initialize_centroids(
    shapes: np.ndarray, k: int, init_method: InitMethod, rng: np.random.Generator
) -> np.ndarray:
    """Return `k` distinct rows of `shapes` (N, 2), or all distinct rows if there are fewer."""
    centroids = shapes[[rng.integers(len(shapes))]]
    while len(centroids) < k:
        distances = 1 - compute_shape_iou(shapes, centroids).max(axis=1)
        if distances.max() < _MIN_DISTANCE:
            break
        if init_method == "farthest":
            index = distances.argmax()
        elif init_method == "random":
            index = rng.choice(np.flatnonzero(distances >= _MIN_DISTANCE))
        else:
            index = rng.choice(len(shapes), p=distances**2 / (distances**2).sum())
        centroids = np.vstack([centroids, shapes[index]])
    return centroids


def cluster_shapes(shapes: np.ndarray, k: int, init_method: InitMethod, seed: int) -> np.ndarray:
    """Return at most `k` centroids of `shapes` (N, 2) under the distance 1 - IoU, by area."""
    rng = np.random.default_rng(seed)
    shapes = rng.permutation(shapes.astype(np.float64))[:_MAX_SHAPES]
    centroids = initialize_centroids(shapes, k, init_method, rng)
    for _ in range(_MAX_ITERATIONS):
        nearest = compute_shape_iou(shapes, centroids).argmax(axis=1)
        updated = np.array([shapes[nearest == index].mean(axis=0) for index in np.unique(nearest)])
        if np.array_equal(updated, centroids):
            break
        centroids = updated
    return centroids[centroids.prod(axis=1).argsort()]


def create_pyramid_levels(centroids: np.ndarray, strides: Sequence[int] = ()) -> list[Level]:
    """Return pyramid levels with `centroids` (K, 2) as their anchors, by ascending stride.

    The centroids are divided evenly among `strides` in order of area. If `strides` is empty, the
    size of each centroid determines its stride, from 4 to 32.
    """
    if strides:
        strides = sorted(set(strides))
        anchor_count = max(len(centroids), len(strides))  # repeat centroids, so no level is empty
        ranks = np.arange(anchor_count) * len(centroids) // anchor_count
        anchors = centroids[centroids.prod(axis=1).argsort()[ranks]]
        anchors_by_stride = dict(zip(strides, np.array_split(anchors, len(strides)), strict=True))
    else:
        # A box should be about four cells wide, and a thin box at least one cell thick.
        ideal_strides = np.minimum(np.sqrt(centroids.prod(axis=1)) / 4, centroids.min(axis=1))
        centroid_strides = 2 ** np.rint(np.log2(ideal_strides)).clip(2, 5).astype(int)
        anchors_by_stride = {
            stride: centroids[centroid_strides == stride] for stride in np.unique(centroid_strides)
        }
    return [
        Level(
            stride=stride,
            prior=np.exp(np.log(shapes).mean(axis=0)).round(2).tolist(),
            anchors=shapes.round(2).tolist(),
        )
        for stride, shapes in anchors_by_stride.items()
    ]
