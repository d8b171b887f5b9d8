"""YOLO's head."""

from torch import nn

from flawline.models.box_ops import convert_cxcywh_to_xyxy
from flawline.models.heads.dense import MAX_LOG_SCALE, DenseHead
from flawline.models.heads.layers import compute_prior_logit, create_prediction_conv
from flawline.models.outputs import DenseHeadOutput
from flawline.models.priors import FeaturePyramid, apply_per_level, generate_priors
from flawline.models.spec import DetectorSpec


class AnchorHead(DenseHead):
    """Predicts a box, its objectness and independent class scores for each anchor of each cell."""

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.prior_shapes = {level.stride: level.anchors for level in spec.levels}
        self.objectness_pred = nn.ModuleDict()
        self.cls_pred = nn.ModuleDict()
        self.box_pred = nn.ModuleDict()
        self.variance_pred = nn.ModuleDict()
        for stride, channels in level_channels.items():
            key = str(stride)
            anchor_count = len(self.prior_shapes[stride])
            self.objectness_pred[key] = create_prediction_conv(
                channels, anchor_count, bias=compute_prior_logit(stride)
            )
            self.cls_pred[key] = create_prediction_conv(channels, anchor_count * self.class_count)
            self.box_pred[key] = create_prediction_conv(channels, anchor_count * 4)
            if spec.predicts_variances:
                self.variance_pred[key] = create_prediction_conv(channels, anchor_count * 4)

    def forward(self, pyramid: FeaturePyramid) -> DenseHeadOutput:
        priors = generate_priors(pyramid, self.prior_shapes)
        offsets = apply_per_level(self.box_pred, pyramid, 4)
        centers = priors.centers + (offsets[..., :2].sigmoid() - 0.5) * priors.strides[:, None]
        return DenseHeadOutput(
            logits=apply_per_level(self.cls_pred, pyramid, self.class_count),
            boxes=convert_cxcywh_to_xyxy(
                centers, priors.sizes * offsets[..., 2:].clamp(max=MAX_LOG_SCALE).exp()
            ),
            priors=priors,
            objectness_logits=apply_per_level(self.objectness_pred, pyramid, 1),
            variance_logits=self._predict_variance_logits(pyramid),
        )
