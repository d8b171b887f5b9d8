"""Connected components."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flawline.data.components import find_connected_components

NODE_COUNT = 12
nodes = st.integers(0, NODE_COUNT - 1)


@given(st.lists(st.tuples(nodes, nodes)))
def test_each_component_is_identified_by_its_lowest_reachable_index(edges):
    adjacency = np.eye(NODE_COUNT, dtype=bool)
    for first, second in edges:
        adjacency[first, second] = adjacency[second, first] = True
    is_reachable = np.linalg.matrix_power(adjacency, NODE_COUNT)
    expected = is_reachable.argmax(axis=1).tolist()
    assert find_connected_components(NODE_COUNT, iter(edges)) == expected


def test_an_empty_graph_has_no_components():
    assert find_connected_components(0, []) == []
