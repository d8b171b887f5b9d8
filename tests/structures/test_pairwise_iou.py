"""The pairwise IoU of boxes."""

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from support.evaluation import make_random_candidates

from flawline.structures.boxes import compute_pairwise_iou


@given(st.integers(0, 2**32 - 1))
def test_pairwise_iou_matches_torchvision(seed):
    boxes, _ = make_random_candidates(seed)
    expected = torchvision.ops.box_iou(torch.tensor(boxes[:7]), torch.tensor(boxes))
    assert compute_pairwise_iou(boxes[:7], boxes) == pytest.approx(expected.numpy(), abs=1e-6)
