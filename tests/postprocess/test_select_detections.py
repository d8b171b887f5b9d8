"""`select_detections` with the default NMS, which averages overlapping boxes by score."""

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from support.evaluation import make_random_candidates

from flawline.postprocess.nms import select_detections

IMAGE_SIZE = (100, 100)

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_selected_scores_and_labels_match_torchvision(seed):
    boxes, scores = make_random_candidates(seed)
    flat_scores = torch.tensor(scores.ravel())
    labels = torch.arange(60) % 2
    indices = torchvision.ops.batched_nms(
        torch.tensor(boxes.repeat(2, 0)), flat_scores, labels, 0.5
    )
    prediction = select_detections(boxes, scores, IMAGE_SIZE, nms_iou=0.5)
    assert prediction.scores.tolist() == flat_scores[indices].tolist()
    assert prediction.labels.tolist() == labels[indices].tolist()


@given(seeds)
def test_min_score_only_truncates_the_prediction(seed):
    boxes, scores = make_random_candidates(seed)
    complete = select_detections(boxes, scores, IMAGE_SIZE)
    truncated = select_detections(boxes, scores, IMAGE_SIZE, float(complete.scores[4]))
    assert truncated.scores.tolist() == complete.scores[:5].tolist()
    assert truncated.boxes == pytest.approx(complete.boxes[:5])


def test_overlapping_boxes_are_averaged_by_score_and_clipped():
    boxes = np.float32([[0, 0, 20, 20], [4, 0, 20, 20], [90, 90, 120, 120]])
    prediction = select_detections(boxes, np.float32([[0.75], [0.25], [0.5]]), IMAGE_SIZE)
    assert prediction.boxes.tolist() == [[1, 0, 20, 20], [90, 90, 100, 100]]
    assert select_detections(boxes, np.zeros((3, 1), np.float32), IMAGE_SIZE).boxes.shape == (0, 4)
