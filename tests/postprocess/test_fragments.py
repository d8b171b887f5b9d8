"""Merging the fragments of a long defect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structures import make_prediction

from flawline.postprocess.fragments import merge_box_fragments
from flawline.postprocess.nms import MAX_DETECTIONS, NmsConfig, select_detections

MERGE_CONFIG = NmsConfig(merge_fragments=True)
TOP_FRAGMENT = (10, 0, 16, 50, 0, 0.8)


def test_three_fragments_of_a_crack_become_one_box():
    # The second overlaps the first only once the third, of the lowest score, has been merged.
    merged = merge_box_fragments(
        make_prediction(TOP_FRAGMENT, (13, 90, 19, 140, 0, 0.5), (11, 45, 17, 95, 0, 0.3))
    )
    assert merged.boxes.tolist() == [[10, 0, 19, 140]]
    assert merged.scores.tolist() == [pytest.approx(0.8)]


@pytest.mark.parametrize(
    "detection",
    [
        pytest.param((10, 51, 16, 99, 0, 0.7), id="after a gap"),
        pytest.param((10, 45, 16, 99, 1, 0.7), id="another class"),
        pytest.param((10, 45, 16, 99, 0, 0.1), id="much lower score"),
        pytest.param((0, 45, 99, 50, 0, 0.7), id="perpendicular"),
    ],
)
def test_unrelated_detection_is_not_merged(detection):
    prediction = make_prediction(TOP_FRAGMENT, detection)
    assert np.array_equal(merge_box_fragments(prediction).boxes, prediction.boxes)


@given(st.integers(0, 2**32 - 1), st.floats(0.002, 0.9))
def test_min_score_only_shortens_the_merged_list(seed, min_score):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 300, (150, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 60, (150, 2))]).astype(np.float32)
    scores = (rng.random((150, 2)) ** 6).astype(np.float32)
    complete = select_detections(boxes, scores, (360, 360), nms_config=MERGE_CONFIG)
    shortened = select_detections(boxes, scores, (360, 360), min_score, nms_config=MERGE_CONFIG)
    expected = complete[complete.scores >= np.float64(min_score)]
    assert shortened.scores.tolist() == expected.scores.tolist()
    assert np.allclose(shortened.boxes, expected.boxes)
    assert complete.scores[0] == scores.max()


def test_fragments_do_not_displace_a_defect_from_the_list():
    fragments = [(8 * index, 0, 8 * index + 10, 10) for index in range(MAX_DETECTIONS + 20)]
    boxes = np.array([*fragments, (0, 50, 10, 60)], np.float32)
    scores = np.array([[0.9]] * len(fragments) + [[0.5]], np.float32)
    prediction = select_detections(boxes, scores, (1000, 100), nms_config=MERGE_CONFIG)
    assert prediction.boxes.tolist() == [[0, 0, 962, 10], [0, 50, 10, 60]]
