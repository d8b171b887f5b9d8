"""A network's dense outputs over the tiles of one image."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

ANOMALY_STRIDE = 16  # pixels a side of one cell of the output `anomaly_map`


@dataclass
class TiledMap:
    """One dense output for each tile of an image. Where tiles overlap, the maximum applies.

    Tiles start at any pixel, so their cells do not share a grid.

    Attributes:
        stride: The side of a cell in pixels.
        tile_boxes: The box (4,) of each tile in the image.
        tile_values: The cells (H, W) of each tile, without those that show only padding.
    """

    stride: int
    tile_boxes: list[np.ndarray] = field(default_factory=list)
    tile_values: list[np.ndarray] = field(default_factory=list)

    def add_tile(self, tile_box: np.ndarray, output: np.ndarray) -> None:
        """Add the network's `output` (H, W) or (1, H, W) for the padded tile at `tile_box`."""
        width, height = (math.ceil(side / self.stride) for side in tile_box[2:] - tile_box[:2])
        self.tile_boxes.append(tile_box)
        self.tile_values.append(output.reshape(output.shape[-2:])[:height, :width])

    def compute_maximum(self) -> float:
        """Return the highest value of any cell."""
        return max(float(values.max()) for values in self.tile_values)

    def stitch_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a grid (H, W) of unchanged cell values, and each cell's box (H, W, 4).

        Each tile is moved to the nearest grid position. The boxes give the cells' true positions.
        """
        offsets = (np.array(self.tile_boxes)[:, :2] + self.stride // 2) // self.stride
        width, height = (offsets + [values.shape[::-1] for values in self.tile_values]).max(axis=0)
        grid = np.full((height, width), -np.inf, np.float32)
        cell_boxes = np.zeros((height, width, 4), np.float32)
        for (x, y), tile_box, values in zip(
            offsets, self.tile_boxes, self.tile_values, strict=True
        ):
            window = np.s_[y : y + values.shape[0], x : x + values.shape[1]]
            starts = np.indices(values.shape)[::-1].transpose(1, 2, 0) * self.stride + tile_box[:2]
            boxes = np.dstack([starts, np.minimum(starts + self.stride, tile_box[2:])])
            is_higher = values > grid[window]
            np.copyto(grid[window], values, where=is_higher)
            np.copyto(cell_boxes[window], boxes, where=is_higher[..., None])
        return grid, cell_boxes

    def sample_window(
        self, window: np.ndarray, transform: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return cells (H, W) that cover the box `window` (4,), and the grid's origin (x, y).

        The grid is that of the tile with the largest overlap, and ends at the image's edges. The
        other tiles are interpolated, after `transform` has been applied to their values.
        """
        stride, tile_boxes = self.stride, np.array(self.tile_boxes)
        start, end = np.maximum(window[:2], 0), np.minimum(window[2:], tile_boxes[:, 2:].max(0))
        overlaps = np.minimum(end, tile_boxes[:, 2:]) - np.maximum(start, tile_boxes[:, :2])
        overlap_areas = np.maximum(overlaps, 0).prod(axis=1)
        anchor = tile_boxes[overlap_areas.argmax(), :2]
        origin = anchor + (start - anchor) // stride * stride
        size = np.ceil((end - origin) / stride).astype(int)
        grid = np.full(size[::-1], -np.inf, np.float32)
        for index in np.flatnonzero(overlap_areas):
            tile_start, tile_end = (tile_boxes[index].reshape(2, 2) - origin) / stride  # in cells
            first = np.maximum(np.floor(tile_start), 0).astype(int)
            last = np.minimum(np.ceil(tile_end), size).astype(int)
            values = np.asarray(transform(self.tile_values[index]), np.float32)
            centre = first - tile_start + (last - first - 1) / 2
            patch = cv2.getRectSubPix(values, (last - first).tolist(), centre.tolist())
            cells = grid[first[1] : last[1], first[0] : last[0]]
            np.maximum(cells, patch, out=cells)
        return grid, origin
