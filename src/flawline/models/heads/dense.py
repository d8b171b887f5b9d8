"""The base class of the one-stage heads that `train.loss` configures."""

from torch import Tensor, nn

from flawline.config.train import LossParams
from flawline.models.heads.base import Head
from flawline.models.losses.dense import DenseLoss
from flawline.models.priors import FeaturePyramid, apply_per_level
from flawline.models.spec import DetectorSpec

MAX_LOG_SCALE = 6  # of a box relative to its prior, which keeps exp from overflowing


class DenseHead(Head):
    """A head that returns a `DenseHeadOutput`. Subclasses create the layers, keyed by stride."""

    cls_pred: nn.ModuleDict
    box_pred: nn.ModuleDict
    variance_pred: nn.ModuleDict  # empty unless the spec has `predicts_variances`

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__(spec)
        self.class_count = len(spec.classes)
        self.strides = spec.strides
        if spec.predicts_variances:
            self.output_names.append("variances")

    def create_loss(self, params: LossParams) -> DenseLoss:
        return DenseLoss(params, self.strides)

    def get_class_layers(self) -> list[nn.Module]:
        return [self.cls_pred]

    def _predict_variance_logits(self, pyramid: FeaturePyramid) -> Tensor | None:
        return apply_per_level(self.variance_pred, pyramid, 4) if self.variance_pred else None
