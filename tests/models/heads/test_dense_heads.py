import pytest
import torch
from support.models import make_small_detector, make_tiny_detector


def test_an_untrained_distance_head_predicts_its_priors():
    model = make_tiny_detector(strides=(4, 32)).eval()
    output = model(torch.zeros(1, 32, 64, 1, dtype=torch.uint8))
    assert output.priors.strides.tolist() == [4] * 128 + [32] * 2
    assert output.boxes[0, 1].tolist() == [2, -2, 10, 6]
    assert output.boxes[0, -1].tolist() == [16, -16, 80, 48]


def test_the_anchor_head_decodes_boxes_as_yolo_does():
    model = make_small_detector("yolov3", clusters=[(10, 20)])
    model.head.box_pred["8"].bias.data = torch.tensor([3.0, 1 / 3, 2, 0.5]).log()
    output = model(torch.zeros(1, 64, 64, 1, dtype=torch.uint8))
    # In the second cell, the centre is at (1 + 3/4, 0 + 1/4) cells, and the size is 20 x 10.
    assert output.boxes[0, 1].tolist() == pytest.approx([4, -3, 24, 7], abs=1e-4)
