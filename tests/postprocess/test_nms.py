"""The kinds of NMS."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from flawline.postprocess.nms import (
    MAX_DETECTIONS,
    NmsConfig,
    compute_location_confidence,
    select_detections,
)


@pytest.mark.parametrize("seed", range(5))
def test_plain_nms_matches_torchvision(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (40, 2))
    boxes = np.hstack([corners, corners + rng.uniform(10, 40, (40, 2))]).astype(np.float32)
    scores = rng.uniform(0.01, 1, (40, 2)).astype(np.float32)
    prediction = select_detections(
        boxes, scores, (100, 100), nms_iou=0.3, nms_config=NmsConfig("plain")
    )
    candidates = torch.tensor(boxes).repeat_interleave(2, 0)
    indices = batched_nms(candidates, torch.tensor(scores).flatten(), torch.arange(80) % 2, 0.3)
    assert prediction.boxes.tolist() == candidates[indices].tolist()


def test_softer_nms_weights_each_edge_by_its_inverse_variance():
    boxes = np.float32([[10, 10, 50, 50], [15, 10, 55, 50], [60, 60, 70, 70]])
    variances = np.float32([[1, 1, 4, 1], [4, 1, 1, 1], [25, 25, 25, 25]])
    expected_confidences = [40**2 / 43 / 42] * 2 + [0.25]
    assert compute_location_confidence(boxes, variances) == pytest.approx(expected_confidences)
    scores = np.float32([[0.9], [0.6], [0.8]])
    options = {"nms_config": NmsConfig("softer", 0.4), "variances": variances}
    prediction = select_detections(boxes, scores, (100, 100), **options)
    assert prediction.boxes.tolist() == [[11, 10, 54, 50]]
    assert prediction.scores == pytest.approx([0.9])
    assert not len(select_detections(boxes, scores, (100, 100), 0.95, **options).boxes)


def test_voting_weights_by_score_even_if_there_are_variances():
    boxes = np.float32([[10, 10, 50, 50], [14, 10, 54, 50]])
    scores = np.float32([[0.75], [0.25]])
    variances = np.float32([[9, 9, 9, 9], [1, 1, 1, 1]])
    prediction = select_detections(boxes, scores, (100, 100), variances=variances)
    assert prediction.boxes.tolist() == [[11, 10, 51, 50]]


def test_contours_become_boxes():
    mask = np.zeros((32, 64), np.float32)
    mask[4:14, 20:30] = mask[20:22, 3:5] = 1
    mask[:, 60:] = 1  # in the padding
    y, x = np.indices(mask.shape).reshape(2, -1)
    pixel_boxes = np.float32([x, y, x + 1, y + 1]).T
    scores = mask.reshape(-1, 1) * [0, 1]
    prediction = select_detections(pixel_boxes, scores, (60, 32), nms_config=NmsConfig("contours"))
    assert prediction.boxes.tolist() == [[20, 4, 30, 14], [3, 20, 5, 22]]
    assert prediction.labels.tolist() == [1, 1]
    assert prediction.scores[0] == 0.5


@given(st.integers(0, 2**32 - 1), st.sampled_from(["vote", "plain", "softer"]))
def test_detections_are_sorted_limited_and_inside_the_image(seed, kind):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-40, 220, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(1, 60, (300, 2))]).astype(np.float32)
    scores = rng.random((300, 2), np.float32)
    variances = rng.uniform(0.1, 9, (300, 4)).astype(np.float32)
    prediction = select_detections(
        boxes, scores, (200, 150), nms_config=NmsConfig(kind), variances=variances
    )
    assert len(prediction.scores) == MAX_DETECTIONS
    assert (np.diff(prediction.scores) <= 0).all()
    assert ((prediction.boxes >= 0) & (prediction.boxes <= [200, 150, 200, 150])).all()
    assert (prediction.boxes[:, :2] <= prediction.boxes[:, 2:]).all()
