"""The registry of detection heads. It does not import torch, so that params are checked quickly.

To add a head, subclass `Head` in a new file in `models/heads/`, import the class in that package's
`__init__.py`, and add an entry to HEADS.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class HeadCapabilities:
    """What a head requires and supports. Other modules test these flags, never a head's name.

    Attributes:
        has_network: The head reads the features of a backbone and a neck. Otherwise it reads the
            grey image, and the model is neither pruned nor quantized.
        predicts_boxes: The head learns from labelled defects. Otherwise, the detector consists of
            its anomaly model.
        fits_in_one_step: The head is trained by `Head.fit`, not by gradient descent.
        requires_uniform_channels: The levels share layers, so they need the same channel count.
        uses_proposals: The candidates are region proposals. Their order depends on their scores,
            and the unused ones have all-zero scores.
        supports_variances: With `train.loss.box: kl`, it predicts the variances of the box edges.
        supports_classification_only: It can classify the whole image if the labels have no boxes.
        supports_lightweight_p2: With the narrow neck, the level at stride 4 has half the channels.
        supports_flip_tta: It has one candidate a cell, so outputs on flipped images correspond.
        supports_distillation: Its loss can use the output of a teacher with the same head.
        supports_input_pruning: Channel pruning may remove channels of the head's inputs.
        supports_class_transfer: Row i of each class-specific layer belongs to class i, so a warm
            start with another class list can keep the rows of the classes in both lists.
        supports_score_fusion: It has one candidate a cell, whose scores a segmentation branch or an
            anomaly model can refine.
        nms_kind: The post-processing that the head requires. None uses `train.nms`.
    """

    has_network: bool = True
    predicts_boxes: bool = True
    fits_in_one_step: bool = False
    requires_uniform_channels: bool = False
    uses_proposals: bool = False
    supports_variances: bool = False
    supports_classification_only: bool = False
    supports_lightweight_p2: bool = False
    supports_flip_tta: bool = False
    supports_distillation: bool = False
    supports_input_pruning: bool = False
    supports_class_transfer: bool = False
    supports_score_fusion: bool = False
    nms_kind: Literal["contours"] | None = None


@dataclass(frozen=True)
class HeadEntry:
    """A registered head: the name of its class in `flawline.models.heads`, and its capabilities."""

    class_name: str
    capabilities: HeadCapabilities


ANOMALY_ONLY_HEAD = "anomaly"  # replaces any head if the train split has no defect

# The keys are the values of train.network.head.
HEADS = {
    "distance": HeadEntry(
        "DistanceHead",
        HeadCapabilities(
            supports_variances=True,
            supports_lightweight_p2=True,
            supports_flip_tta=True,
            supports_distillation=True,
            supports_input_pruning=True,
            supports_class_transfer=True,
            supports_score_fusion=True,
        ),
    ),
    "anchor": HeadEntry(
        "AnchorHead", HeadCapabilities(supports_variances=True, supports_input_pruning=True)
    ),
    "rcnn": HeadEntry(
        "RcnnHead",
        HeadCapabilities(
            requires_uniform_channels=True, uses_proposals=True, supports_classification_only=True
        ),
    ),
    "ssd": HeadEntry("SsdHead", HeadCapabilities()),
    "retinanet": HeadEntry("RetinaNetHead", HeadCapabilities(requires_uniform_channels=True)),
    "svm": HeadEntry(
        "SvmHead",
        HeadCapabilities(
            has_network=False, fits_in_one_step=True, supports_classification_only=True
        ),
    ),
    "contours": HeadEntry(
        "ContourHead",
        HeadCapabilities(has_network=False, fits_in_one_step=True, nms_kind="contours"),
    ),
    ANOMALY_ONLY_HEAD: HeadEntry(
        "AnomalyOnlyHead", HeadCapabilities(has_network=False, predicts_boxes=False)
    ),
}
