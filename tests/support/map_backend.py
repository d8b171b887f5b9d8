"""A predictor backend with dense outputs that are known exactly."""

import cv2
import numpy as np
from support.backends import FakeBackend


class MapBackend(FakeBackend):
    """Has the outputs in `names`: FakeBackend's `boxes` and `scores`, and maps of a grey tile.

    `mask` is `mask_gain` times the fraction of each cell that is above level 127. The logit of
    `anomaly_map` rises linearly with a cell's mean level, from -7 at black to 3 at white.
    """

    def __init__(self, *names, mask_gain=1.0):
        super().__init__()
        self._names = {*names, "scores"} if "boxes" in names else set(names)
        self._mask_gain = mask_gain

    def __call__(self, tiles, tile_count):
        tiles = list(tiles)
        for tile, outputs in zip(tiles, super().__call__(tiles, tile_count), strict=True):
            outputs["mask"] = self._mask_gain * _average_cells(tile > 127, 2)
            outputs["anomaly_map"] = 1 / (1 + np.exp(7 - _average_cells(tile, 16) * 10 / 255))
            yield {name: outputs[name] for name in self._names}


def _average_cells(tile, stride):
    size = tile.shape[1] // stride, tile.shape[0] // stride
    return cv2.resize(np.float32(tile), size, interpolation=cv2.INTER_AREA)
