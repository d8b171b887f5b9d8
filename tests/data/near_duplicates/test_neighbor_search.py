"""The approximate nearest-neighbour index."""

import numpy as np

from flawline.data.near_duplicates.neighbor_search import find_nearest_neighbors


def test_the_index_finds_copies_beyond_the_size_of_an_exact_search():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(3000, 32)), (2, 1)) + rng.normal(0, 0.05, (6000, 32))
    vectors = np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    neighbors = find_nearest_neighbors(vectors, vectors, 2)
    assert np.array_equal(neighbors[:, 0], np.roll(np.arange(6000), 3000))
