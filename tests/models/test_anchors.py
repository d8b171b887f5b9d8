import numpy as np
import pytest

from flawline.models.anchors import (
    cluster_shapes,
    compute_mean_iou,
    compute_shape_iou,
    create_pyramid_levels,
    initialize_centroids,
)

INIT_METHODS = ["kmeans++", "farthest"]


def test_shape_iou_matches_hand_computed_values():
    ious = compute_shape_iou(np.array([[4, 2]]), np.array([[2, 4], [8, 4]]))
    assert ious.tolist() == [[1 / 3, 1 / 4]]


@pytest.mark.parametrize("init_method", INIT_METHODS)
def test_clustering_recovers_three_separate_clusters(init_method):
    expected = np.array([[5, 5], [60, 4], [80, 90]])
    shapes = np.repeat(expected, 100, 0) * np.random.default_rng(0).uniform(0.9, 1.1, (300, 2))
    centroids = cluster_shapes(shapes, 3, init_method, seed=0)
    assert centroids == pytest.approx(expected, rel=0.03)
    assert compute_mean_iou(shapes, centroids) > 0.9


def test_farthest_point_initialization_selects_the_outlier():
    shapes = np.array([[10.0, 10]] * 50 + [[12, 12]] * 50 + [[200, 3]])
    centroids = initialize_centroids(shapes, 2, "farthest", np.random.default_rng(0))
    assert [200, 3] in centroids.tolist()


@pytest.mark.parametrize("init_method", INIT_METHODS)
@pytest.mark.parametrize("shapes", [[[7, 9]], [[7, 9]] * 40, [[7, 9], [30, 30]]])
def test_fewer_distinct_shapes_than_k_become_the_centroids(init_method, shapes):
    centroids = cluster_shapes(np.array(shapes), 9, init_method, seed=0)
    assert centroids.tolist() == np.unique(shapes, axis=0).tolist()


def test_centroids_determine_the_strides_and_priors():
    levels = create_pyramid_levels(np.array([[3, 3], [300, 3], [100, 100], [400, 400]]))
    assert [(level.stride, level.prior) for level in levels] == [(4, (30, 3)), (32, (200, 200))]


def test_explicit_strides_divide_the_centroids_by_area():
    centroids = np.array([[side, side] for side in (6.0, 5, 4, 3, 2, 1)])
    levels = create_pyramid_levels(centroids, [32, 8, 16])
    widths = {level.stride: [width for width, _ in level.anchors] for level in levels}
    assert widths == {8: [1, 2], 16: [3, 4], 32: [5, 6]}
