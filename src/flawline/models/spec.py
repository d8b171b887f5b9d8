"""The architecture of a detector, and `anchors.json`. This module does not import torch."""

from typing import Any, Self

from pydantic import BaseModel

from flawline.config.heads import HeadCapabilities
from flawline.config.train import NetworkParams, RcnnParams, TrainParams
from flawline.postprocess.nms import NmsConfig
from flawline.structures.prediction import ANOMALY_LABEL
from flawline.utils.migrations.anchors import ANCHORS_VERSION, migrate_anchors
from flawline.utils.versioned import VersionedModel

ANCHORS_FILE = "anchors.json"

Shape = tuple[float, float]  # width and height, in pixels of the resized image


class Level(BaseModel, frozen=True):
    """A pyramid level that predicts boxes.

    Attributes:
        stride: The side of a cell in pixels.
        prior: The initial box size of a head with one box a cell: the geometric mean of `anchors`.
        anchors: The centroids of the shape clusters that belong to this level.
    """

    stride: int
    prior: Shape
    anchors: list[Shape]


class Anchors(VersionedModel):
    """The output of the anchors stage: the centroids of all shape clusters, and their levels."""

    format: int = ANCHORS_VERSION
    clusters: list[Shape]
    levels: list[Level]

    @staticmethod
    def migrate_values(values: dict[str, Any]) -> dict[str, Any]:
        return migrate_anchors(values)


class DetectorSpec(BaseModel, frozen=True):
    """Everything that is needed to construct a detector. It is stored with the weights.

    Attributes:
        backbone: The name of a timm model.
        channels: The channel count of the input image, 1 or 3.
        width: The base channel count of the neck.
        levels: The pyramid levels that the head reads, by ascending stride.
        classes: The class names, in the order of the scores.
        global_context: The narrow neck adds features that are pooled over the whole input.
        lightweight_p2: The level at stride 4 has half the channels, and only 1x1 predictors.
        network: The params that select the neck, the head and the backbone's additions.
        rcnn: The params of the R-CNN head.
        predicts_variances: The head also outputs the variance of each box edge.
        nms_config: How candidates become detections.
        classification_only: The head classifies the whole image, as its only box.
        predicts_masks: The head has a segmentation branch.
        anomaly_backbone: The timm model of the anomaly model, or None without one.
    """

    backbone: str
    channels: int
    width: int
    levels: list[Level]
    classes: list[str]
    global_context: bool
    lightweight_p2: bool
    network: NetworkParams
    rcnn: RcnnParams
    predicts_variances: bool
    nms_config: NmsConfig
    classification_only: bool
    predicts_masks: bool
    anomaly_backbone: str | None

    @classmethod
    def from_params(
        cls,
        params: TrainParams,
        levels: list[Level],
        classes: list[str],
        channels: int,
        *,
        trains_on_crops: bool = False,
        has_image_labels_only: bool = False,
        has_outlines: bool = False,
    ) -> Self:
        """Return the spec that `params` select for a data set.

        With `trains_on_crops`, training never sees a whole image, so nothing may be pooled over
        one. `has_image_labels_only` means that every labelled box covers its whole image.
        With `has_outlines`, a head that supports it also learns masks.
        """
        capabilities = params.network.capabilities
        can_classify_images = capabilities.supports_classification_only and not trains_on_crops
        return cls(
            backbone=params.backbone,
            channels=channels,
            width=params.width,
            levels=levels,
            classes=classes,
            global_context=not trains_on_crops,
            lightweight_p2=params.network.neck == "narrow" and capabilities.supports_lightweight_p2,
            network=params.network,
            rcnn=params.rcnn,
            predicts_variances=params.learns_variances,
            nms_config=NmsConfig(
                capabilities.nms_kind or params.nms, params.min_location_confidence
            ),
            classification_only=has_image_labels_only and can_classify_images,
            predicts_masks=has_outlines and capabilities.supports_score_fusion,
            anomaly_backbone=None,
        )

    @property
    def capabilities(self) -> HeadCapabilities:
        """The capabilities of the head."""
        return self.network.capabilities

    @property
    def strides(self) -> list[int]:
        """The strides of `levels`."""
        return [level.stride for level in self.levels]

    @property
    def output_classes(self) -> list[str]:
        """The labels of the detections: `classes` and, with an anomaly model, ANOMALY_LABEL."""
        has_extra_label = self.anomaly_backbone and ANOMALY_LABEL not in self.classes
        return [*self.classes, ANOMALY_LABEL] if has_extra_label else self.classes

    @property
    def anomaly_label(self) -> int | None:
        """The index of ANOMALY_LABEL in `output_classes`, or None without an anomaly model."""
        return self.output_classes.index(ANOMALY_LABEL) if self.anomaly_backbone else None

    def is_lightweight_level(self, stride: int) -> bool:
        """Return whether `lightweight_p2` applies to the level at `stride`."""
        # Stride 4 has three quarters of all cells, and detects only small defects.
        return self.lightweight_p2 and stride == 4
