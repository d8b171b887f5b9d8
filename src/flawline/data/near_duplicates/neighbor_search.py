"""Nearest neighbours by inner product, through a Faiss inverted-file index."""

import numpy as np

_LIST_SIZE = 128  # mean vectors per inverted list
_PROBE_COUNT = 32  # lists per query, so the search is exact up to 4,096 vectors
_MAX_COMPARISONS = 4 * _LIST_SIZE * _PROBE_COUNT  # per query, even where lists are unbalanced
_BATCH_SIZE = 4096


def find_nearest_neighbors(vectors: np.ndarray, keys: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of each of N > 1 vectors' nearest others, (N, min(max_count, N - 1)).

    `keys` (N, E) select the inverted lists in which `vectors` (N, D) are stored and searched.
    """
    # Imported here, so that a second OpenMP runtime is loaded only when a search runs.
    import faiss
    from faiss.contrib import ivf_tools

    vector_count, dimension = vectors.shape
    neighbor_count = min(max_count, vector_count - 1)
    list_count = max(1, vector_count // _LIST_SIZE)
    # Sampled keys serve as centroids: k-means would cost more than the search.
    centroids = keys[np.random.default_rng(0).choice(vector_count, list_count, replace=False)]
    probe_count = min(_PROBE_COUNT, list_count)
    _, list_ids = faiss.knn(keys, centroids, probe_count, faiss.METRIC_INNER_PRODUCT)
    quantizer = faiss.IndexFlatIP(dimension)  # unused, since the lists are preassigned
    index = faiss.IndexIVFFlat(quantizer, dimension, list_count, faiss.METRIC_INNER_PRODUCT)
    index.is_trained = True
    index.nprobe = probe_count
    index.max_codes = _MAX_COMPARISONS
    ivf_tools.add_preassigned(index, vectors, np.ascontiguousarray(list_ids[:, 0]))

    neighbors = np.empty((vector_count, neighbor_count + 1), int)
    order = np.argsort(
        list_ids[:, 0], kind="stable"
    )  # so that probed lists stay in the CPU's cache
    for batch in np.array_split(order, 1 + vector_count // _BATCH_SIZE):
        _, nearest = ivf_tools.search_preassigned(
            index, vectors[batch], neighbor_count + 1, list_ids[batch]
        )
        neighbors[batch] = nearest
    rows = np.arange(vector_count)[:, None]
    # Faiss pads with -1 where the probed lists have too few vectors.
    neighbors = np.where(neighbors < 0, (rows + 1) % vector_count, neighbors)
    self_last = np.argsort(neighbors == rows, axis=1, kind="stable")
    return np.take_along_axis(neighbors, self_last[:, :neighbor_count], axis=1)
