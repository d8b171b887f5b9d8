"""Selecting the input geometry from the sizes of the images and of their defects."""

import pytest

from flawline.data.dataset import ImageRecord
from flawline.data.input_geometry import select_input_geometry
from flawline.structures.geometry import InputGeometry

MIXED_SIZES = [(200, 320), (600, 320)] * 5
TILE_SIZE = (320, 320)


@pytest.mark.parametrize(
    ("image_sizes", "box_sizes", "longer_side", "expected"),
    [
        # An image is never enlarged.
        ([(100, 100)], [(5, 5)], None, InputGeometry((96, 96))),
        ([(2000, 500)], [(400, 200)], None, InputGeometry((512, 128), None, (192, 128))),
        # The defects are shrunk to 10 pixels.
        ([(1920, 1920)], [(50, 50)], None, InputGeometry((384, 384), None, (192, 192))),
        # The crop has less than half of the input's area.
        ([(230, 630)], [(50, 50)], None, InputGeometry((160, 416), None, (160, 192))),
        ([(230, 630)], [(50, 50)], 416, InputGeometry((160, 416))),
        ([(512, 512)], [(50, 50)], None, InputGeometry((256, 256))),
        ([(2000, 1000)], [(500, 500)], 128, InputGeometry((128, 64))),
        (MIXED_SIZES, [(6, 6)], None, InputGeometry((640, 352), 1, (192, 192))),
        (MIXED_SIZES, [(6, 6)], 200, InputGeometry((320, 192), 0.5, (192, 160))),
        (MIXED_SIZES, [(99, 99)], 200, InputGeometry((192, 160))),
        (MIXED_SIZES, [(6, 6)], 800, InputGeometry((800, 640), None, (192, 192))),
        ([(4096, 4096)], [(5, 5)], None, InputGeometry(TILE_SIZE, 1, TILE_SIZE)),
        # The hairline stays 3 pixels thick.
        ([(4096, 4096)], [(6, 900)], None, InputGeometry(TILE_SIZE, 0.5, TILE_SIZE)),
        ([(1000, 1000)], [(5, 5), (900, 4)], None, InputGeometry(TILE_SIZE, 1, TILE_SIZE)),
        ([(4096, 4096)], [(5, 5), (896, 500)], None, InputGeometry(TILE_SIZE, 1, TILE_SIZE, 0.25)),
    ],
)
def test_geometry_follows_the_image_and_box_sizes(image_sizes, box_sizes, longer_side, expected):
    boxes = [(0, 0, *size) for size in box_sizes]
    labels = list(range(len(boxes)))
    records = [
        ImageRecord.model_construct(size=size, boxes=boxes, labels=labels) for size in image_sizes
    ]
    assert select_input_geometry(records, longer_side) == expected
