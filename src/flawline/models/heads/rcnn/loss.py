"""Faster R-CNN's losses: those of the region proposal network, and those of the second stage."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from flawline.config.train import RcnnParams
from flawline.models.box_ops import BoxCoder
from flawline.models.heads.rcnn.guided_anchoring_loss import compute_guided_anchoring_losses
from flawline.models.heads.rcnn.rpn import ANCHOR_CODER, RpnOutput, generate_proposals
from flawline.models.losses.amf import AmfSoftmaxLoss
from flawline.models.losses.matching import BalancedSampler, ImageTarget, Matcher, split_targets
from flawline.models.priors import FeaturePyramid, get_image_box
from flawline.structures.batch import TargetBatch

if TYPE_CHECKING:
    from flawline.models.heads.rcnn.head import RcnnHead

# These values are those of torchvision's Faster R-CNN.
ROI_CODER = BoxCoder(center_weight=10.0, size_weight=5.0)
ANCHOR_MATCHER = Matcher(positive_iou=0.7, negative_iou=0.3, allow_low_quality_matches=True)
ROI_MATCHER = Matcher(positive_iou=0.5, negative_iou=0.5)
ANCHOR_SAMPLER = BalancedSampler(sample_count=256, positive_fraction=0.5)
_ROI_POSITIVE_FRACTION = 0.25
_TRAINING_NMS_IOU = 0.7

_AMF_EFFECTIVE_SCALE = 2.0


@dataclass(frozen=True)
class _SampledTargets:
    """The targets of the S anchors or regions that one step trains on.

    Attributes:
        indices: For each image, the ascending indices of its sampled candidates.
        labels: (S,), 0 for the background and from 1 for the classes.
        offsets: (P, 4), the regression targets of the P positives.
    """

    indices: list[Tensor]
    labels: Tensor
    offsets: Tensor


class RcnnLoss(nn.Module):
    """The loss of `RcnnHead`."""

    def __init__(self, params: RcnnParams, class_count: int) -> None:
        super().__init__()
        self._roi_sampler = BalancedSampler(params.samples, _ROI_POSITIVE_FRACTION)
        self.classification_loss: nn.Module
        if params.classifier == "amf":
            self.classification_loss = AmfSoftmaxLoss(
                1 + class_count, params.amf_scale, params.amf_margin
            )
            # The AMF loss grows with its scale, and would dominate the proposal and box losses.
            self._class_weight = _AMF_EFFECTIVE_SCALE / params.amf_scale
        else:
            self.classification_loss = nn.CrossEntropyLoss()
            self._class_weight = 1.0

    def forward(
        self, head: "RcnnHead", pyramid: FeaturePyramid, targets: TargetBatch
    ) -> dict[str, Tensor]:
        image_box = get_image_box(pyramid)
        if head.classification_only:
            features = head.pool_roi_features(pyramid, [image_box[None]] * len(targets.labels))
            labels = targets.labels[:, 0] + 1  # a good part's padding becomes the background
            return {"class_loss": self.classification_loss(head.cls_pred(features).float(), labels)}

        rpn_output = head.rpn(pyramid)
        image_targets = split_targets(targets, label_offset=1)
        losses = _compute_rpn_losses(rpn_output, image_targets)
        if rpn_output.location_logits is not None:
            losses |= compute_guided_anchoring_losses(rpn_output, list(pyramid), targets)
        proposals = generate_proposals(
            rpn_output, image_box, head.params.proposals, _TRAINING_NMS_IOU
        )
        # The ground-truth boxes are regions too, or the first steps would have no positives.
        regions = [
            torch.cat([boxes[valid_mask], target.boxes])
            for boxes, valid_mask, target in zip(
                proposals.boxes, proposals.valid_mask, image_targets, strict=True
            )
        ]
        sampled = _sample_targets(regions, image_targets, ROI_MATCHER, self._roi_sampler, ROI_CODER)
        regions = [boxes[indices] for boxes, indices in zip(regions, sampled.indices, strict=True)]
        features = head.pool_roi_features(pyramid, regions)
        class_loss = self.classification_loss(head.cls_pred(features).float(), sampled.labels)
        return losses | {
            "class_loss": self._class_weight * class_loss,
            "box_loss": _compute_box_loss(head.box_pred(features), sampled),
        }


def _compute_rpn_losses(rpn_output: RpnOutput, targets: list[ImageTarget]) -> dict[str, Tensor]:
    anchors = list(rpn_output.anchors.detach())
    sampled = _sample_targets(anchors, targets, ANCHOR_MATCHER, ANCHOR_SAMPLER, ANCHOR_CODER)
    image_indices = torch.cat(
        [torch.full_like(indices, index) for index, indices in enumerate(sampled.indices)]
    )
    anchor_indices = torch.cat(sampled.indices)
    logits = rpn_output.logits[image_indices, anchor_indices]
    objectness_loss = binary_cross_entropy_with_logits(logits, (sampled.labels > 0).float())
    box_loss = _compute_box_loss(rpn_output.offsets[image_indices, anchor_indices], sampled)
    return {"proposal_loss": objectness_loss, "proposal_box_loss": box_loss}


def _sample_targets(
    candidates: list[Tensor],
    targets: list[ImageTarget],
    matcher: Matcher,
    sampler: BalancedSampler,
    coder: BoxCoder,
) -> _SampledTargets:
    """Match each image's `candidates` (A, 4) to its target, and sample positives and negatives."""
    indices, labels, offsets = [], [], []
    for boxes, target in zip(candidates, targets, strict=True):
        matches = matcher.match_boxes(target.boxes, boxes)
        # The matcher's -2 (ignored) and -1 (background) become the sampler's labels -1 and 0.
        matched_labels = torch.cat([target.labels.new_tensor([-1, 0]), target.labels])[matches + 2]
        positive_mask, negative_mask = sampler.sample_masks(matched_labels)
        indices.append((positive_mask | negative_mask).nonzero()[:, 0])
        labels.append(matched_labels[indices[-1]])
        matched_boxes = target.boxes[matches[positive_mask]]
        offsets.append(coder.encode_boxes(matched_boxes, boxes[positive_mask]))
    return _SampledTargets(indices, torch.cat(labels), torch.cat(offsets))


def _compute_box_loss(offsets: Tensor, sampled: _SampledTargets) -> Tensor:
    """Return the smooth L1 loss of the positives among `offsets` (S, 4), divided by S."""
    positive_offsets = offsets[sampled.labels > 0].float()
    total = smooth_l1_loss(positive_offsets, sampled.offsets, reduction="sum", beta=1 / 9)
    return total / len(offsets)
