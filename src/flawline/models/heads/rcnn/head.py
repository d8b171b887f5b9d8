"""Faster R-CNN's head: each proposed region is pooled, classified and refined."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align, roi_pool

from flawline.config.train import LossParams
from flawline.models.heads.base import Head
from flawline.models.heads.rcnn.loss import ROI_CODER, RcnnLoss
from flawline.models.heads.rcnn.rpn import (
    FixedAnchorRpn,
    GuidedAnchorRpn,
    assign_box_levels,
    generate_proposals,
)
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid, get_image_box
from flawline.models.spec import DetectorSpec

_POOLED_SIZE = 7
_COSINE_LOGIT_SCALE = 10.0  # with train.rcnn.amf_scale, most scores would round to 1
_PROPOSAL_NMS_SETTING = "proposal_nms"


class _CosineClassifier(nn.Linear):
    """Returns the cosine between the features and each class's weights."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(functional.normalize(features), functional.normalize(self.weight))


class RcnnHead(Head):
    """A two-stage head. With `spec.classification_only`, the whole image is its only region.

    Class 0 of `cls_pred` is the background.
    """

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.params = spec.rcnn
        self.class_count = len(spec.classes)
        self.classification_only = spec.classification_only
        self.proposal_nms_iou = spec.rcnn.proposal_nms[0]
        channels = level_channels[min(level_channels)]
        feature_counts = [channels * _POOLED_SIZE**2, spec.rcnn.hidden]
        if spec.rcnn.second_hidden:
            feature_counts.append(spec.rcnn.second_hidden)
        self.box_head = nn.Sequential()
        for in_features, out_features in pairwise(feature_counts):
            self.box_head.extend([nn.Linear(in_features, out_features), nn.ReLU()])
        self.cls_pred: nn.Linear
        if spec.rcnn.classifier == "amf":
            self.cls_pred = _CosineClassifier(feature_counts[-1], 1 + self.class_count, bias=False)
            self._logit_scale = _COSINE_LOGIT_SCALE
        else:
            self.cls_pred = nn.Linear(feature_counts[-1], 1 + self.class_count)
            self._logit_scale = 1.0
        if not self.classification_only:
            is_guided = spec.rcnn.anchors == "guided"
            self.rpn = GuidedAnchorRpn(channels) if is_guided else FixedAnchorRpn(channels)
            self.box_pred = nn.Linear(feature_counts[-1], 4)
            nn.init.zeros_(self.box_pred.weight)
            nn.init.zeros_(self.box_pred.bias)

    def pool_roi_features(self, pyramid: FeaturePyramid, regions: list[Tensor]) -> Tensor:
        """Return the hidden features (sum of R, F) of each image's `regions` (R, 4), in order."""
        if len(pyramid) == 1:
            ((stride, feature),) = pyramid.items()
            pooled = roi_pool(feature.float(), regions, _POOLED_SIZE, 1 / stride)
            return self.box_head(pooled.flatten(1))
        rois = torch.cat(  # (image index, x0, y0, x1, y1)
            [functional.pad(boxes, (1, 0), value=index) for index, boxes in enumerate(regions)]
        )
        levels = assign_box_levels(rois[:, 1:], list(pyramid), _POOLED_SIZE * 1.5)
        indices_by_level = [(levels == level).nonzero()[:, 0] for level in range(len(pyramid))]
        pooled_by_level = [
            roi_align(feature.float(), rois[indices], _POOLED_SIZE, 1 / stride, 2, aligned=True)
            for (stride, feature), indices in zip(pyramid.items(), indices_by_level, strict=True)
        ]
        pooled = torch.cat(pooled_by_level)[torch.cat(indices_by_level).argsort()]
        return self.box_head(pooled.flatten(1))

    def forward(self, pyramid: FeaturePyramid) -> DecodedOutput:
        image_box = get_image_box(pyramid)
        batch_size = pyramid[min(pyramid)].shape[0]
        if self.classification_only:
            regions = image_box.expand(batch_size, 1, 4)
            score_mask = image_box.new_ones(1)
        else:
            proposals = generate_proposals(
                self.rpn(pyramid), image_box, self.params.proposals, self.proposal_nms_iou
            )
            regions = proposals.boxes
            score_mask = proposals.valid_mask[..., None].float()
        features = self.pool_roi_features(pyramid, list(regions))
        boxes = regions.flatten(0, 1)
        if not self.classification_only:
            boxes = ROI_CODER.decode_offsets(self.box_pred(features).float(), boxes)
        scores = (self.cls_pred(features).float() * self._logit_scale).softmax(1)[:, 1:]
        return DecodedOutput(
            boxes=boxes.reshape(batch_size, -1, 4),
            scores=scores.reshape(batch_size, -1, self.class_count) * score_mask,
        )

    def create_loss(self, params: LossParams) -> RcnnLoss:
        return RcnnLoss(self.params, self.class_count)

    def get_hidden_layers(self) -> list[nn.Module]:
        if self.classification_only:
            return [self.box_head]
        return [self.box_head, *self.rpn.get_hidden_layers()]

    def get_class_layers(self) -> list[nn.Module]:
        if self.classification_only:
            return [self.cls_pred]
        return [self.cls_pred, self.rpn.rpn_head.cls_logits]

    def get_tunable_settings(self) -> dict[str, list[float]]:
        if self.classification_only or len(self.params.proposal_nms) == 1:
            return {}
        return {_PROPOSAL_NMS_SETTING: self.params.proposal_nms}

    def set_tunable_setting(self, spec: DetectorSpec, name: str, value: float) -> DetectorSpec:
        if name != _PROPOSAL_NMS_SETTING:
            return super().set_tunable_setting(spec, name, value)
        self.proposal_nms_iou = value
        rcnn_params = spec.rcnn.model_copy(update={"proposal_nms": [value]})
        return spec.model_copy(update={"rcnn": rcnn_params})
