"""A predictor backend whose outputs are known exactly."""

import cv2
import numpy as np


class FakeBackend:
    """Detects each connected region above level 127 in a grey tile, as one class.

    The score is the region's highest level minus 127, divided by 128.

    Attributes:
        tile_shapes: The shape of each tile that has been run.
    """

    def __init__(self):
        self.tile_shapes = []

    def __call__(self, tiles, tile_count):
        tiles = list(tiles)
        assert len(tiles) == tile_count
        self.tile_shapes += [tile.shape for tile in tiles]
        return map(_detect_bright_regions, tiles)


def _detect_bright_regions(tile):
    count, region_map, statistics, _ = cv2.connectedComponentsWithStats(np.uint8(tile > 127))
    boxes = statistics[1:, :4].astype(np.float32)
    boxes[:, 2:] += boxes[:, :2]
    levels = np.float32([tile[region_map == index].max() for index in range(1, count)])
    return {"boxes": boxes, "scores": (levels[:, None] - 127) / 128}
