"""Assigners and matchers process the boxes in chunks, with the same targets at any chunk size."""

import torch
from support.models import make_priors
from torch.overrides import TorchFunctionMode

from flawline.models.heads.rcnn.guided_anchoring_loss import compute_guided_anchoring_losses
from flawline.models.heads.rcnn.loss import ANCHOR_MATCHER, ROI_MATCHER
from flawline.models.heads.rcnn.rpn import RpnOutput
from flawline.models.heads.torchvision_heads import SsdHead
from flawline.models.losses import assigners
from flawline.models.outputs import DenseHeadOutput
from flawline.structures.batch import TargetBatch

SHAPES = {8: [(8, 8), (16, 8)], 16: [(32, 32)]}
PRIORS = make_priors(SHAPES, 128)


def make_output_and_targets(box_count):
    """Return three images: `box_count` boxes with duplicates and tied IoUs, none, and five."""
    torch.manual_seed(0)
    corners = 4.0 * torch.randint(0, 24, (3, box_count, 2))
    boxes = torch.cat([corners, corners + 4 * torch.randint(1, 9, corners.shape)], 2)
    labels = torch.randint(0, 2, (3, box_count))
    labels[1] = -1
    labels[2, 5:] = -1
    prior_count = len(PRIORS.strides)
    predicted_boxes = PRIORS.boxes + torch.rand(3, prior_count, 4)
    output = DenseHeadOutput(torch.randn(3, prior_count, 2), predicted_boxes, PRIORS)
    return output, TargetBatch(boxes, labels, torch.zeros(len(boxes), 0, 0))


def compute_all_targets(output, targets):
    logits = output.logits[..., 0]
    rpn_output = RpnOutput(PRIORS, output.boxes, logits, output.boxes, logits)
    matchers = [ANCHOR_MATCHER, ROI_MATCHER, SsdHead.matcher]
    return [
        vars(assigners.assign_task_aligned(output, targets)),
        vars(assigners.assign_by_anchor_shape(output, targets, multi_anchor=False)),
        vars(assigners.assign_by_anchor_shape(output, targets, multi_anchor=True)),
        compute_guided_anchoring_losses(rpn_output, list(SHAPES), targets),
        [matcher.match_boxes(targets.boxes[0], PRIORS.boxes) for matcher in matchers],
    ]


class TensorSizeRecorder(TorchFunctionMode):
    max_element_count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.max_element_count = max(self.max_element_count, result.numel())
        return result


def test_2000_boxes_get_the_same_targets_without_a_full_pair_matrix(monkeypatch):
    output, targets = make_output_and_targets(2000)
    expected = compute_all_targets(output, targets)
    assert all(len(assignment["prior_indices"]) for assignment in expected[:3])
    monkeypatch.setattr(assigners, "MAX_CHUNK_PAIRS", 20_000)
    with TensorSizeRecorder() as recorder:
        actual = compute_all_targets(output, targets)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert recorder.max_element_count <= 4 * 20_000  # the full matrix has 1,152,000 pairs
