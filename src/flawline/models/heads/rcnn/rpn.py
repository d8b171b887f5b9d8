"""Region proposal networks, with nine fixed anchors a cell or with one predicted anchor."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import box_area, nms

from flawline.models.box_ops import BoxCoder, clip_boxes, convert_cxcywh_to_xyxy
from flawline.models.heads.layers import create_prediction_conv
from flawline.models.heads.rcnn.deformable import TAP_COUNT, DeformableConv
from flawline.models.priors import (
    FeaturePyramid,
    Priors,
    flatten_levels,
    generate_anchor_shapes,
    generate_priors,
)

GUIDED_ANCHOR_SCALE = 8  # the paper's sigma: an anchor's initial side, in cells
ANCHOR_CODER = BoxCoder(center_weight=1.0, size_weight=1.0)

_FIXED_ANCHOR_SCALES = (3, 6, 12)  # sides, in cells
_CELLS_PER_LOCATION = 10  # the location filter keeps one cell in ten
_CANDIDATES_PER_PROPOSAL = 8  # before NMS


@dataclass(frozen=True)
class RpnOutput:
    """The predictions of a region proposal network for its A anchors.

    Attributes:
        priors: The anchors' cells and initial sizes.
        anchors: (B, A, 4), as (x0, y0, x1, y1) in pixels.
        logits: (B, A), the objectness logits.
        offsets: (B, A, 4), from the anchors to the proposals, in ANCHOR_CODER's encoding.
        location_logits: (B, A), for a defect's centre near the cell. Only with guided anchoring.
    """

    priors: Priors
    anchors: Tensor
    logits: Tensor
    offsets: Tensor
    location_logits: Tensor | None = None


@dataclass(frozen=True)
class Proposals:
    """R region proposals for each image, by descending objectness.

    Attributes:
        boxes: (B, R, 4), as (x0, y0, x1, y1) in pixels.
        valid_mask: bool (B, R), false for padding.
    """

    boxes: Tensor
    valid_mask: Tensor


class FixedAnchorRpn(nn.Module):
    """Faster R-CNN's region proposal network, with three scales and three aspect ratios."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.rpn_head = RPNHead(channels, len(generate_anchor_shapes(_FIXED_ANCHOR_SCALES)))

    def forward(self, pyramid: FeaturePyramid) -> RpnOutput:
        shapes = {
            stride: generate_anchor_shapes([stride * scale for scale in _FIXED_ANCHOR_SCALES])
            for stride in pyramid
        }
        priors = generate_priors(pyramid, shapes)
        logits, offsets = self.rpn_head(list(pyramid.values()))
        return RpnOutput(
            priors=priors,
            anchors=priors.boxes.expand(logits[0].shape[0], -1, -1),
            logits=flatten_levels(logits, 1)[..., 0],
            offsets=flatten_levels(offsets, 4),
        )

    def get_hidden_layers(self) -> list[nn.Module]:
        """Return the modules for `Head.get_hidden_layers`."""
        return []


class GuidedAnchorRpn(nn.Module):
    """Guided anchoring: it predicts which cells have an anchor, and each anchor's shape."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU())
        self.location_pred = create_prediction_conv(channels, 1, bias=math.log(0.01))
        self.shape_pred = create_prediction_conv(channels, 2)
        self.offset_conv = create_prediction_conv(2, 2 * TAP_COUNT)
        self.feature_adaptation = DeformableConv(channels, channels)
        self.rpn_head = RPNHead(channels, 1, conv_depth=0)

    def forward(self, pyramid: FeaturePyramid) -> RpnOutput:
        shapes = {
            stride: [(GUIDED_ANCHOR_SCALE * stride, GUIDED_ANCHOR_SCALE * stride)]
            for stride in pyramid
        }
        priors = generate_priors(pyramid, shapes)
        features = [self.conv(feature) for feature in pyramid.values()]
        log_scales = [self.shape_pred(feature) for feature in features]
        adapted_features = [
            self.feature_adaptation(feature, self.offset_conv(level_scales.detach())).relu()
            for feature, level_scales in zip(features, log_scales, strict=True)
        ]
        logits, offsets = self.rpn_head(adapted_features)
        sizes = priors.sizes * flatten_levels(log_scales, 2).clamp(-4, 4).exp()
        return RpnOutput(
            priors=priors,
            anchors=convert_cxcywh_to_xyxy(priors.centers, sizes),
            logits=flatten_levels(logits, 1)[..., 0],
            offsets=flatten_levels(offsets, 4),
            location_logits=flatten_levels(list(map(self.location_pred, features)), 1)[..., 0],
        )

    def get_hidden_layers(self) -> list[nn.Module]:
        """Return the modules for `Head.get_hidden_layers`."""
        return [self.conv]


@torch.no_grad()
def generate_proposals(
    rpn_output: RpnOutput, image_box: Tensor, proposal_count: int, nms_iou: float
) -> Proposals:
    """Return `proposal_count` proposals an image, clipped to `image_box` and padded after NMS."""
    proposal_boxes, valid_masks = [], []
    for image_index, logits in enumerate(rpn_output.logits):
        if rpn_output.location_logits is None:
            order = _argsort_descending(logits)
        else:
            locations = _argsort_descending(rpn_output.location_logits[image_index])
            locations = locations[: (locations.shape[0] - 1) // _CELLS_PER_LOCATION + 1]
            order = locations[_argsort_descending(logits[locations])]
        order = order[: _CANDIDATES_PER_PROPOSAL * proposal_count]
        boxes = ANCHOR_CODER.decode_offsets(
            rpn_output.offsets[image_index][order], rpn_output.anchors[image_index][order]
        )
        boxes = clip_boxes(boxes, image_box)
        rank_scores = -torch.ones_like(boxes[:, 0]).cumsum(0)  # unlike the logits, these never tie
        indices = nms(boxes, rank_scores, nms_iou)
        indices = torch.cat([indices, indices.new_full([proposal_count], -1)])[:proposal_count]
        proposal_boxes.append(boxes[indices.clamp(min=0)])
        valid_masks.append(indices >= 0)
    return Proposals(boxes=torch.stack(proposal_boxes), valid_mask=torch.stack(valid_masks))


def assign_box_levels(boxes: Tensor, strides: list[int], side_in_cells: float) -> Tensor:
    """Return the index (N,) of the stride at which each box's side is nearest `side_in_cells`."""
    log_ideal_strides = (box_area(boxes).sqrt() / side_in_cells).log2()
    return (log_ideal_strides[:, None] - torch.tensor(strides).to(boxes).log2()).abs().argmin(1)


def _argsort_descending(scores: Tensor) -> Tensor:
    """Sort stably, as ONNX does. Ties do occur, between cells whose ReLUs are all inactive."""
    if torch.onnx.is_in_onnx_export():  # the exporter does not support `stable`
        return scores.argsort(descending=True)
    return scores.argsort(descending=True, stable=True)
