"""Contours of a map with sub-cell accuracy (marching squares), and joining them into one ring."""

from collections.abc import Sequence

import numpy as np

_NORMALS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # (x, y) of a cell's sides, clockwise


def find_contours(values: np.ndarray, level: float) -> list[np.ndarray]:
    """Return the rings around the 8-connected cells of `values` (H, W) that reach `level`.

    A ring is float32 (K, 2), in cells from the map's top-left edge, and is interpolated linearly
    between the cells' centres. Outer rings run clockwise, and holes counterclockwise.
    """
    padded = np.full(np.add(values.shape, 2), np.nan, np.float32)
    padded[1:-1, 1:-1] = values
    flat_values, width = padded.ravel(), values.shape[1] + 2
    is_inside = flat_values >= level
    steps = _NORMALS @ (1, width)
    # A boundary edge is a side of an inside cell whose neighbour on that side is outside.
    inside_cells = np.flatnonzero(is_inside)
    rows, sides = np.nonzero(~is_inside[inside_cells[:, None] + steps])
    cells = inside_cells[rows]
    inner, outer = flat_values[cells], flat_values[cells + steps[sides]]
    offsets = np.nan_to_num((inner - level) / (inner - outer), nan=0.5)  # 0.5 at the map's edge
    centres = np.stack([cells % width, cells // width], axis=1) - 0.5
    points = (centres + _NORMALS[sides] * offsets[:, None]).astype(np.float32)

    # From each edge, the boundary turns left, goes straight on, or turns right.
    ahead = cells + steps[(sides + 1) % 4]
    diagonal = ahead + steps[sides]
    successor_keys = np.where(
        is_inside[diagonal],
        4 * diagonal + (sides - 1) % 4,
        np.where(is_inside[ahead], 4 * ahead + sides, 4 * cells + (sides + 1) % 4),
    )
    successors = np.searchsorted(4 * cells + sides, successor_keys).tolist()
    return [points[cycle] for cycle in _find_cycles(successors)]


def _find_cycles(successors: list[int]) -> list[list[int]]:
    """Return the cycles of the permutation `successors`."""
    is_visited = [False] * len(successors)
    cycles = []
    for index in range(len(successors)):
        cycle = []
        while not is_visited[index]:
            is_visited[index] = True
            cycle.append(index)
            index = successors[index]
        if cycle:
            cycles.append(cycle)
    return cycles


def join_rings(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Return one ring that encloses the same area as `rings`, linked by bridges of zero width.

    Each bridge joins the closest pair of vertices between the joined rings and another ring.
    """
    joined, *remaining = rings
    while remaining:
        pairs = [_find_closest_vertices(joined, ring) for ring in remaining]
        index = pairs.index(min(pairs))
        (_, start, entry), ring = pairs[index], remaining.pop(index)
        detour = ring[entry:], ring[: entry + 1]
        joined = np.concatenate([joined[: start + 1], *detour, joined[start:]])
    return joined


def _find_closest_vertices(first: np.ndarray, second: np.ndarray) -> tuple[float, int, int]:
    """Return the squared distance of two rings' closest vertices, and the index of each."""
    distances = np.square(first[:, None] - second).sum(axis=2)
    first_index, second_index = divmod(int(distances.argmin()), len(second))
    return float(distances[first_index, second_index]), first_index, second_index
