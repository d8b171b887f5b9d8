"""Distinguishes many images of one part from different parts with one printed or etched design.

Both form a cluster of similar images. One part has the same defects in all of them.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from flawline.data.components import Edge, find_connected_components
from flawline.data.near_duplicates.pair_comparison import PairComparator, PairComparison

_MAX_SAMPLED_IMAGES = 8  # per cluster; all their pairs are compared
_MIN_ALIGNED_SCORE = 0.3  # below it, the alignment and so the comparison of boxes is unreliable
_MIN_CONFLICT_FRACTION = 0.4
_MIN_LARGE_CLUSTER_SIZE = 17
_MAX_GOOD_FRACTION = 0.25  # of a defective part's images, in which the defect may be invisible
_MAX_PART_FRACTION = 0.25  # of the data set
# Only a cluster's highest-scoring edges are compared, to bound the run time.
_MIN_COMPARED_EDGES = 5000
_COMPARED_FRACTION = 0.2
_MAX_RESIDUAL_RATIO = 0.4  # of one part's images, relative to the closest different parts


def remove_pattern_edges(edges: Sequence[Edge], comparator: PairComparator) -> list[Edge]:
    """Return `edges` without those that only a shared design explains."""
    roots = find_connected_components(len(comparator.boxes), edges)
    clusters: defaultdict[int, list[Edge]] = defaultdict(list)
    for edge in edges:
        clusters[roots[edge[0]]].append(edge)
    remaining_edges = []
    for cluster in clusters.values():
        images = sorted({index for edge in cluster for index in edge})
        if design_pairs := _sample_design_pairs(images, comparator):
            remaining_edges += _select_same_part_edges(cluster, design_pairs, comparator)
        else:
            remaining_edges += cluster
    return remaining_edges


def _sample_pairs(images: Sequence[int], comparator: PairComparator) -> list[PairComparison]:
    sample = random.Random(0).sample(images, min(len(images), _MAX_SAMPLED_IMAGES))
    return comparator.compare_pairs(list(combinations(sample, 2)))


def _sample_design_pairs(images: list[int], comparator: PairComparator) -> list[PairComparison]:
    """Return comparisons of different parts in a cluster, or none if it shows a single part."""
    located_images = [index for index in images if comparator.has_located_defects(index)]
    aligned_pairs = [
        pair
        for pair in _sample_pairs(located_images, comparator)
        if pair.score >= _MIN_ALIGNED_SCORE
    ]
    conflicts = [pair for pair in aligned_pairs if pair.has_different_defects]
    if conflicts and len(conflicts) >= _MIN_CONFLICT_FRACTION * len(aligned_pairs):
        return conflicts
    if len(images) < _MIN_LARGE_CLUSTER_SIZE:
        return []
    good_fraction = sum(not len(comparator.boxes[index]) for index in images) / len(images)
    is_mixed = _MAX_GOOD_FRACTION < good_fraction < 1
    is_dominant = not located_images and len(images) > _MAX_PART_FRACTION * len(comparator.boxes)
    return _sample_pairs(images, comparator) if is_mixed or is_dominant else []


def _select_same_part_edges(
    edges: list[Edge], design_pairs: list[PairComparison], comparator: PairComparator
) -> list[Edge]:
    """Keep the pairs with identical defects, or a surface that agrees beyond the design."""
    max_residual = _MAX_RESIDUAL_RATIO * min(pair.residual for pair in design_pairs)
    order = np.argsort(-comparator.compute_scores(edges), kind="stable")
    candidate_count = max(_MIN_COMPARED_EDGES, int(_COMPARED_FRACTION * len(edges)))
    candidates = [edges[index] for index in order[:candidate_count]]
    return [
        edge
        for edge, pair in zip(candidates, comparator.compare_pairs(candidates), strict=True)
        if not pair.has_different_defects
        and (pair.has_identical_defects or pair.residual < max_residual)
    ]
