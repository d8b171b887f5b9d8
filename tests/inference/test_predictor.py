"""The tiled predictor, with a backend whose outputs are known exactly."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.backends import FakeBackend

from flawline.inference.predictor import TiledPredictor
from flawline.postprocess.nms import NmsConfig
from flawline.structures.geometry import InputGeometry

TILE_SIZE = (128, 96)


def make_predictor(backend=None, full_image_scale=None):
    geometry = InputGeometry(TILE_SIZE, scale=1.0, full_image_scale=full_image_scale)
    return TiledPredictor(backend or FakeBackend(), geometry, NmsConfig("plain"))


def make_image(size, *defects):
    """Return an image in which FakeBackend detects `defects`, each (x0, y0, x1, y1, score)."""
    image = np.zeros(size[::-1], np.uint8)
    for x0, y0, x1, y1, score in defects:
        image[y0:y1, x0:x1] = 127 + 128 * score
    return image


def get_rows(prediction):
    return [tuple(row) for row in np.column_stack([prediction.boxes, prediction.scores]).tolist()]


@given(st.integers(0, 2**32 - 1), st.integers(1, 500), st.integers(1, 400))
def test_defect_of_any_size_and_position_gives_its_exact_box(seed, width, height):
    rng = np.random.default_rng(seed)
    x0, y0 = rng.integers(0, [width, height])
    x1, y1 = rng.integers([x0, y0], [width, height]) + 1
    defect = (x0, y0, x1, y1, 0.75)
    ((prediction,),) = make_predictor().predict([make_image((width, height), defect)])
    assert get_rows(prediction) == [defect]


def test_results_are_in_input_order_and_tiles_are_grouped_by_size():
    defects = [(250, 60, 260, 70, 0.5), (5, 6, 20, 30, 0.75), (90, 40, 99, 50, 1.0)]
    images = map(make_image, [(280, 96), (50, 40), (100, 90)], defects)
    predictor = make_predictor()
    results = predictor.predict([*images, make_image((64, 64))])
    expected = [[defect] for defect in defects] + [[]]
    assert [get_rows(prediction) for (prediction,) in results] == expected
    assert predictor.backend.tile_shapes == [(64, 64)] * 2 + [(96, 128)] * 4


def test_min_score_filters_the_detections_of_a_single_tile():
    defects = [(5, 5, 20, 20, 0.5), (40, 5, 60, 20, 0.25)]
    ((prediction,),) = make_predictor().predict([make_image(TILE_SIZE, *defects)], min_score=0.5)
    assert get_rows(prediction) == defects[:1]


def test_min_score_applies_after_the_tiles_are_merged():
    # Only the first tile has the high-score end of the scratch.
    scratch = [(10, 40, 50, 44, 1.0), (50, 40, 270, 44, 0.375)]
    image = make_image((280, 96), *scratch, (200, 70, 210, 80, 0.375))
    ((prediction,),) = make_predictor().predict([image], min_score=0.5)
    assert get_rows(prediction) == [(10, 40, 270, 44, 1.0)]


def test_several_nms_ious_need_one_network_pass():
    tile_counts = []

    def run_network(tiles, tile_count):
        tile_counts.append(tile_count)
        boxes = np.float32([[0, 0, 70, 10], [30, 0, 100, 10]])  # their IoU is 0.4
        return [{"boxes": boxes, "scores": np.float32([[0.9], [0.8]])} for _ in tiles]

    (predictions,) = make_predictor(run_network).predict([make_image(TILE_SIZE)], 0, [0.3, 0.5])
    assert [len(prediction.scores) for prediction in predictions] == [1, 2]
    assert tile_counts == [1]


def test_full_image_pass_replaces_the_fragments_of_a_large_defect():
    # The tiles detect each stripe. The gaps of one pixel disappear when the image is shrunk.
    defects = [(40, 16, 440, 76, 1.0), (300, 84, 306, 90, 0.5)]
    image = make_image((512, 96), *defects)
    image[:80, 49:440:8] = 0
    ((tiled,),) = make_predictor().predict([image])
    assert len(tiled.scores) > 2

    predictor = make_predictor(full_image_scale=0.25)
    (predictions,) = predictor.predict([image], nms_ious=[0.3, 0.5])
    assert [get_rows(prediction) for prediction in predictions] == [defects] * 2
    assert len(predictor.backend.tile_shapes) == 6 + 1  # the tiles, and the shrunk image
    ((shortened,),) = predictor.predict([image], min_score=0.75)
    assert get_rows(shortened) == defects[:1]
