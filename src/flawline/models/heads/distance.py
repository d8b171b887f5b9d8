"""The default head, which is anchor-free."""

from dataclasses import replace
from typing import cast

import torch
from torch import nn

from flawline.models.heads.base import QuantizedLayer
from flawline.models.heads.dense import MAX_LOG_SCALE, DenseHead
from flawline.models.heads.layers import compute_prior_logit, create_prediction_conv
from flawline.models.heads.segmentation import SegmentationBranch
from flawline.models.outputs import DenseHeadOutput
from flawline.models.priors import (
    FeaturePyramid,
    apply_per_level,
    generate_priors,
    pool_onto_levels,
)
from flawline.models.spec import DetectorSpec
from flawline.structures.polygons import MASK_STRIDE

_OFFSET_GAIN = 0.1  # with a gain of 1, one optimizer step can resize every box by half
# Scores from 0.0003 to 0.9997, in steps of 6% of their odds. A calibrated range would spend most
# of its steps on the very negative logits of the background.
_INT8_LOGIT_RANGE = (-8.0, 8.0)


class DistanceHead(DenseHead):
    """Predicts class scores, and the distances to the four edges of a box, for each cell."""

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.prior_shapes = {level.stride: [level.prior] for level in spec.levels}
        self.cls_pred = nn.ModuleDict()
        self.box_pred = nn.ModuleDict()
        self.variance_pred = nn.ModuleDict()
        for stride, channels in level_channels.items():
            key = str(stride)
            self.cls_pred[key] = create_prediction_conv(
                channels, self.class_count, bias=compute_prior_logit(stride)
            )
            kernel_size = 1 if spec.is_lightweight_level(stride) else 3
            # It is initialized to zero, so every box starts as its prior.
            self.box_pred[key] = create_prediction_conv(channels, 4, kernel_size)
            if spec.predicts_variances:
                self.variance_pred[key] = create_prediction_conv(channels, 4)
        self.segmentation: SegmentationBranch | None = None
        if spec.predicts_masks:
            finest_stride = min(level_channels)
            self.segmentation = SegmentationBranch(level_channels[finest_stride], finest_stride)
            self.output_names.append("mask")

    def forward(self, pyramid: FeaturePyramid) -> DenseHeadOutput:
        priors = generate_priors(pyramid, self.prior_shapes)
        offsets = apply_per_level(self.box_pred, pyramid, 4)
        scales = (_OFFSET_GAIN * offsets).clamp(max=MAX_LOG_SCALE).exp()
        prior_distances = torch.cat([-priors.sizes, priors.sizes], 1) / 2
        output = DenseHeadOutput(
            logits=apply_per_level(self.cls_pred, pyramid, self.class_count),
            boxes=priors.centers.repeat(1, 2) + prior_distances * scales,
            priors=priors,
            variance_logits=self._predict_variance_logits(pyramid),
        )
        if self.segmentation is None:
            return output
        mask_logits, defectness_map = self.segmentation(pyramid[self.segmentation.stride])
        return replace(
            output,
            mask_logits=mask_logits,
            defectness_logits=pool_onto_levels(defectness_map, MASK_STRIDE, self.strides),
        )

    def get_hidden_layers(self) -> list[nn.Module]:
        return [self.segmentation.hidden] if self.segmentation else []

    def get_quantized_layers(self) -> list[QuantizedLayer]:
        logit_convs = list(self.cls_pred.values())
        if self.segmentation:
            logit_convs.append(self.segmentation.mask_pred)
        return [
            *(QuantizedLayer(cast(nn.Conv2d, conv), _INT8_LOGIT_RANGE) for conv in logit_convs),
            *(QuantizedLayer(cast(nn.Conv2d, conv)) for conv in self.box_pred.values()),
        ]
