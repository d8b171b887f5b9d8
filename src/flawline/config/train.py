"""The `train` section of the params: the schedule, the optimizer and the detector's components."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from flawline.config.base import Address, Fraction, Section, Seed, Switch
from flawline.config.heads import HEADS, HeadCapabilities

Count = Annotated[int, Field(ge=1, le=8192)]
LossWeight = Annotated[float, Field(ge=0, le=100)]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
if TYPE_CHECKING:
    HeadName = str
else:
    HeadName = Literal[tuple(HEADS)]


class NetworkParams(Section):
    """The neck, the head and the additions to the backbone."""

    neck: Literal["narrow", "yolo", "pan", "fpn", "fusion", "direct"] = "narrow"
    """narrow, yolo, pan, fpn, fusion or direct"""
    head: Annotated[HeadName, Field(description=f"one of {', '.join(HEADS)}")] = "distance"
    activation: Literal["mish"] | None = None
    """mish replaces the backbone's activation function; null keeps it"""
    attention: bool = False
    """squeeze-and-excitation after each stage of the backbone"""
    extra_convolution: bool = False
    """an additional convolution after the backbone"""
    dropblock: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """fraction of the backbone's features that DropBlock drops in training"""

    @property
    def capabilities(self) -> HeadCapabilities:
        """The capabilities of `head`."""
        return HEADS[self.head].capabilities


class LossParams(Section):
    """The assigner and the losses of the dense heads."""

    assigner: Literal["task_aligned", "best_anchor", "multi_anchor"] = "task_aligned"
    """task_aligned, best_anchor or multi_anchor; only the distance and anchor heads use `loss`"""
    presence: Literal["bce", "focal", "multiscale_focal"] = "bce"
    """loss for defect versus background: bce, focal or multiscale_focal"""
    alpha: OpenFraction = 0.6
    """weight of the positives in the focal losses"""
    gamma: Annotated[float, Field(ge=0, le=5)] = 2.0
    """exponent with which the focal losses down-weight easy examples"""
    box: Literal["ciou", "diou", "giou", "iou", "squared", "kl"] = "ciou"
    """ciou, diou, giou, iou, squared, or kl, which also learns each edge's variance"""
    box_weight: LossWeight = 5.0
    class_weight: LossWeight = 1.0
    """weight of the anchor head's class loss, relative to its objectness loss"""


class RcnnParams(Section):
    """The proposals and the second stage of the R-CNN head."""

    anchors: Literal["fixed", "guided"] = "fixed"
    """fixed or guided; only the rcnn head uses `rcnn`"""
    proposals: Count = 1000
    """region proposals per image, after NMS"""
    samples: Annotated[int, Field(ge=4, le=8192)] = 512
    """regions sampled per image in a training step"""
    proposal_nms: Annotated[list[OpenFraction], Field(min_length=1, max_length=10)] = [0.7]
    """IoU threshold of the proposals' NMS; validation selects one if there are several"""
    hidden: Count = 1024
    """units of the first hidden layer"""
    second_hidden: Annotated[int, Field(ge=0, le=8192)] = 1024
    """units of the second hidden layer; 0 omits it"""
    classifier: Literal["softmax", "amf"] = "softmax"
    """softmax, or amf: an additive margin, with weights from each class's F-measure"""
    amf_scale: Annotated[float, Field(ge=1, le=100)] = 30.0
    amf_margin: Fraction = 0.35


class TrainParams(Section):
    """The training schedule, the optimizer and the detector."""

    epochs: Annotated[int, Field(ge=1, le=100_000)] = 40
    max_steps: Annotated[int, Field(ge=1)] | None = None
    """limit on the optimizer steps, rounded up to whole epochs"""
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 16
    pieces: Count = 1
    """gradient accumulation steps per batch; more steps need less memory"""
    optimizer: Literal["muon", "sgd", "adam"] = "muon"
    """muon, sgd or adam"""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.002
    decay_at: Annotated[list[OpenFraction], Field(max_length=5)] = []
    """fractions of the training at which the learning rate is divided by 10; [] decays linearly"""
    weight_decay: Fraction = 0.05
    sparsity: Fraction = 0.0
    """L1 penalty on the batch-norm scales, by which prune ranks the channels"""
    backbone: Annotated[str, Field(min_length=1)] = "mobilenetv4_conv_small.e2400_r224_in1k"
    """a timm model with features at strides 4 to 32"""
    backbone_weights: Address = "pretrained"
    """pretrained (downloaded once), random, or a local or s3:// file with the timm weights"""
    frozen_layers: Annotated[int, Field(ge=0)] = 1
    """number of the backbone's first convolutions that are frozen, unless its weights are random"""
    start_from: Address | None = None
    """a bundle or models:/ name to warm-start from; its backbone and width override these params"""
    anomaly: Switch = "auto"
    """an anomaly model of the good parts: on, off, or auto for up to 20 defective train images"""
    anomaly_backbone: Annotated[str, Field(min_length=1)] = "convnext_atto.d2_in1k"
    """its timm model; unless backbone_weights is pretrained, train.backbone is used instead"""
    width: Annotated[int, Field(ge=16, le=512, multiple_of=8)] = 64
    """channels of the neck"""
    nms: Literal["vote", "plain", "softer"] = "vote"
    """vote averages overlapping boxes by score, softer by variance; plain keeps the best box"""
    min_location_confidence: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """with softer, the minimum confidence in a box's edges"""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True
    """train in 16 bits on a GPU, and on a CPU that has bfloat16"""
    seed: Seed = 0
    network: NetworkParams = NetworkParams()
    loss: LossParams = LossParams()
    rcnn: RcnnParams = RcnnParams()

    @property
    def weights_file(self) -> str | None:
        """The path or URI in `backbone_weights`, or None if that is not a file."""
        return None if self.backbone_weights in ("pretrained", "random") else self.backbone_weights

    @property
    def learns_variances(self) -> bool:
        """Whether the head is trained to predict the variances of the box edges."""
        return self.loss.box == "kl" and self.network.capabilities.supports_variances

    @property
    def supports_anomaly_fusion(self) -> bool:
        """Whether an anomaly model can rescore the head's candidates."""
        return self.network.capabilities.supports_score_fusion and not self.learns_variances

    @model_validator(mode="after")
    def _check_anomaly_fusion(self) -> Self:
        has_boxes = self.network.capabilities.predicts_boxes
        if self.anomaly == "on" and has_boxes and not self.supports_anomaly_fusion:
            raise ValueError(
                "has anomaly on, which needs the distance head without the kl loss. "
                "Set train.anomaly to auto"
            )
        return self

    @model_validator(mode="after")
    def _check_softer_nms(self) -> Self:
        if self.nms == "softer" and not self.learns_variances:
            names = [name for name, entry in HEADS.items() if entry.capabilities.supports_variances]
            raise ValueError(
                "has nms softer, which needs variances. "
                f"Set train.loss.box to kl, and train.network.head to {' or '.join(names)}"
            )
        return self

    @model_validator(mode="after")
    def _check_micro_batch_size(self) -> Self:
        if self.batch_size % self.pieces or self.batch_size < 2 * self.pieces:
            raise ValueError(
                f"has a batch_size of {self.batch_size}, which does not split into {self.pieces} "
                "equal micro-batches of at least two images. Change train.pieces"
            )
        return self
