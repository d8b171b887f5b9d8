"""Connected components of a graph over image indices."""

from collections.abc import Iterable

import numpy as np

Edge = tuple[int, int]


def find_connected_components(node_count: int, edges: Iterable[Edge]) -> list[int]:
    """Return each node's component in an undirected graph, identified by its lowest node index."""
    edges = list(edges)
    if not edges:
        return list(range(node_count))
    # The import takes about 0.4 s, which commands and data sets without edges do not need.
    from scipy.sparse import coo_array, csgraph

    sources, targets = np.array(edges).T
    adjacency = coo_array((np.ones(len(sources)), (sources, targets)), (node_count, node_count))
    _, components = csgraph.connected_components(adjacency, directed=False)
    _, lowest_indices = np.unique(components, return_index=True)
    return lowest_indices[components].tolist()
