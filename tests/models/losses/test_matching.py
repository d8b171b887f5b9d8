"""The matchers and the sampler, against those of torchvision's detectors."""

import pytest
import torch
from support.models import make_priors, make_small_detector
from torch import nn
from torchvision.models.detection import FasterRCNN
from torchvision.ops import box_iou

from flawline.models.heads.rcnn.loss import ANCHOR_MATCHER, ANCHOR_SAMPLER, ROI_MATCHER
from flawline.models.losses import assigners


@pytest.fixture(scope="module")
def faster_rcnn():
    backbone = nn.Identity()
    backbone.out_channels = 1
    return FasterRCNN(backbone, 2)


@pytest.mark.parametrize("name", ["rpn", "roi", "ssd", "retinanet"])
def test_chunked_matching_equals_torchvision(name, faster_rcnn, monkeypatch):
    if name == "rpn":
        matcher, reference = ANCHOR_MATCHER, faster_rcnn.rpn.proposal_matcher
    elif name == "roi":
        matcher, reference = ROI_MATCHER, faster_rcnn.roi_heads.proposal_matcher
    else:
        head = make_small_detector(name).head
        matcher, reference = head.matcher, head.detector.proposal_matcher
    monkeypatch.setattr(assigners, "MAX_CHUNK_PAIRS", 5000)
    # Coordinates on a coarse grid give duplicate boxes and tied IoUs.
    torch.manual_seed(0)
    corners = 4.0 * torch.randint(0, 24, (100, 2))
    boxes = torch.cat([corners, corners + 4 * torch.randint(1, 9, corners.shape)], 1)
    priors = make_priors({8: [(8, 8), (16, 8)], 16: [(32, 32)]}, 128).boxes
    candidates = (priors + torch.rand_like(priors)).round()

    expected = reference(box_iou(boxes, candidates))
    assert expected.min() < 0 <= expected.max()
    assert torch.equal(matcher.match_boxes(boxes, candidates), expected)


def test_every_candidate_of_a_good_part_is_background():
    candidates = make_priors({16: [(16, 16)]}, 32).boxes
    assert ANCHOR_MATCHER.match_boxes(torch.zeros(0, 4), candidates).tolist() == [-1] * 4


@pytest.mark.parametrize(
    ("positive_count", "negative_count"), [(300, 900), (5, 900), (0, 900), (200, 20)]
)
def test_the_sampler_draws_the_same_candidates_as_torchvision(
    positive_count, negative_count, faster_rcnn
):
    labels = torch.tensor([2] * positive_count + [-1] * 50 + [0] * negative_count)
    torch.manual_seed(0)
    (expected_positives,), (expected_negatives,) = faster_rcnn.rpn.fg_bg_sampler([labels])
    torch.manual_seed(0)
    positives, negatives = ANCHOR_SAMPLER.sample_masks(labels)
    assert torch.equal(positives, expected_positives.bool())
    assert torch.equal(negatives, expected_negatives.bool())
