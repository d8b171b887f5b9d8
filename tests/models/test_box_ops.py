import pytest
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN

from flawline.models.box_ops import clip_boxes
from flawline.models.heads.rcnn.loss import ROI_CODER
from flawline.models.heads.rcnn.rpn import ANCHOR_CODER


def make_random_boxes(box_count):
    corners = 100 * torch.rand(box_count, 2)
    return torch.cat([corners, corners + 1 + 50 * torch.rand(box_count, 2)], 1)


@pytest.mark.parametrize(("coder", "stage"), [(ANCHOR_CODER, "rpn"), (ROI_CODER, "roi_heads")])
def test_box_coders_equal_those_of_torchvision(coder, stage):
    torch.manual_seed(0)
    backbone = nn.Identity()
    backbone.out_channels = 1
    reference_coder = getattr(FasterRCNN(backbone, 2), stage).box_coder
    boxes, anchors = make_random_boxes(200), make_random_boxes(200)
    offsets = 15 * torch.randn(200, 4)  # some exceed the limit on the scale
    torch.testing.assert_close(
        coder.encode_boxes(boxes, anchors), reference_coder.encode_single(boxes, anchors)
    )
    torch.testing.assert_close(
        coder.decode_offsets(offsets, anchors), reference_coder.decode_single(offsets, anchors)
    )


def test_clipped_boxes_are_inside_the_image_and_at_least_one_pixel_wide():
    boxes = torch.tensor([[-5.0, 2, 50, 30], [45, 5, 60, 5]])
    clipped = clip_boxes(boxes, torch.tensor([0.0, 0, 40, 20]))
    assert clipped.tolist() == [[0, 2, 40, 20], [39, 5, 40, 6]]
