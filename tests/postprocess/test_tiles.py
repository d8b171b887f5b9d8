"""Splitting an image into tiles, and merging the tiles' detections."""

import math

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.structures import make_prediction

from flawline.postprocess.tiles import compute_tile_boxes, crop_tile, merge_tile_detections
from flawline.structures.geometry import PAD_VALUE, get_image_size
from flawline.structures.prediction import Prediction

seeds = st.integers(0, 2**32 - 1)


@given(st.integers(1, 3000), st.integers(1, 700), st.sampled_from([64, 320, 640]))
def test_tiles_cover_the_image_and_overlap(width, height, tile_width):
    image = np.zeros((height, width), np.uint8)
    tile_boxes = compute_tile_boxes((width, height), (tile_width, 320))
    assert tile_boxes[0, :2].tolist() == [0, 0]
    assert tile_boxes[-1, 2:].tolist() == [width, height]
    assert (np.diff(np.unique(tile_boxes[:, 0])) <= tile_width - 48).all()
    padded_width, padded_height = (32 * math.ceil(side / 32) for side in (width, height))
    shapes = {crop_tile(image, box).shape for box in tile_boxes}
    assert shapes == {(min(320, padded_height), min(tile_width, padded_width))}


@given(seeds, st.integers(48, 2000), st.integers(48, 2000))
def test_box_of_48_pixels_is_completely_inside_some_tile(seed, width, height):
    corner = np.random.default_rng(seed).integers(0, [width - 47, height - 47])
    tile_boxes = compute_tile_boxes((width, height), (320, 128))
    is_inside = (tile_boxes[:, :2] <= corner) & (corner + 48 <= tile_boxes[:, 2:])
    assert is_inside.all(axis=1).any()


@given(seeds, st.integers(1, 100), st.integers(1, 100), st.sampled_from([(), (3,)]))
def test_tile_is_padded_only_right_and_below(seed, width, height, channels):
    image = np.random.default_rng(seed).integers(0, PAD_VALUE, (120, 120, *channels), np.uint8)
    tile = crop_tile(image, np.array([7, 11, 7 + width, 11 + height]))
    expected = image[11 : 11 + height, 7 : 7 + width]
    assert np.array_equal(tile[:height, :width], expected)
    assert np.count_nonzero(tile == PAD_VALUE) == tile.size - expected.size


def compute_mask_box(mask):
    x, y, width, height = cv2.boundingRect(np.uint8(mask))
    return x, y, x + width, y + height


def detect_in_tiles(instance_map, rng):
    """Merge boxes that are within half a pixel of the part of each instance that a tile has.

    In `instance_map`, 0 is the background, 1 and 2 are of class 0, and 3 is of class 1.
    """
    tile_boxes = compute_tile_boxes(get_image_size(instance_map), (320, 320))
    predictions = []
    for tile_box in tile_boxes:
        tile = crop_tile(instance_map, tile_box)
        indices = np.flatnonzero(np.bincount(tile.ravel())[1:])
        boxes = np.float32([compute_mask_box(tile == index + 1) for index in indices])
        boxes = boxes.reshape(-1, 4)
        boxes += rng.uniform(-0.5, 0.5, boxes.shape)
        predictions.append(Prediction(boxes, indices // 2, rng.uniform(0.4, 0.9, len(indices))))
    return merge_tile_detections(predictions, tile_boxes)


@given(seeds, st.sampled_from([0, 90]) | st.floats(0, 180))
def test_scratch_across_tiles_becomes_one_box_and_pits_stay_separate(seed, degrees):
    rng = np.random.default_rng(seed)
    instance_map = np.zeros((1200, 1200), np.uint8)
    half_extent = 450 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    center = rng.uniform(460, 740, 2)
    cv2.line(instance_map, np.int32(center - half_extent), np.int32(center + half_extent), 3, 3)
    pit_corner = rng.integers(0, 1150, 2)
    for instance_id, (x, y) in enumerate([pit_corner, pit_corner + 30], 1):
        instance_map[y : y + 5, x : x + 5] = instance_id
    merged = detect_in_tiles(instance_map, rng)
    assert sorted(merged.labels) == [0, 0, 1]
    for instance_id in (1, 2, 3):
        expected_box = compute_mask_box(instance_map == instance_id)
        assert np.abs(merged.boxes - expected_box).max(axis=1).min() <= 0.5


def test_low_score_detection_does_not_extend_a_high_score_one():
    left_tile = make_prediction((280, 10, 320, 50, 0, 0.9))
    right_tile = make_prediction((0, 0, 200, 200, 0, 0.05))
    tile_boxes = compute_tile_boxes((592, 320), (320, 320))
    merged = merge_tile_detections([left_tile, right_tile], tile_boxes)
    assert merged.boxes.tolist() == [[280, 10, 320, 50], [272, 0, 472, 200]]
