"""The heads and losses of torchvision's SSD and RetinaNet, on Flawline's feature pyramid."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection import retinanet, ssd
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator

from flawline.config.train import LossParams
from flawline.models.heads.base import Head
from flawline.models.losses.matching import Matcher, split_targets
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid, generate_anchor_shapes, generate_priors
from flawline.models.spec import DetectorSpec, Shape
from flawline.structures.batch import TargetBatch


class TorchvisionHead(Head):
    """The base class of the heads that wrap a torchvision detector.

    Attributes:
        detector: The torchvision model, of which only the head, box coder and loss are used.
        anchor_shapes: The shapes of each level's anchors, by stride.
        matcher: The equivalent of the detector's `proposal_matcher`, in bounded memory.
        label_offset: The detector's index of the first defect class.
    """

    detector: Any
    anchor_shapes: dict[int, list[Shape]]
    matcher: Matcher
    label_offset: int

    @abstractmethod
    def compute_scores(self, logits: Tensor) -> Tensor:
        """Return the scores (B, A, C) for the detector's `cls_logits`."""

    @abstractmethod
    def get_loss_function(self) -> Callable[..., dict[str, Tensor]]:
        """Return torchvision's `compute_loss(targets, outputs, anchors, matched_idxs)`."""

    def forward_raw(self, pyramid: FeaturePyramid) -> tuple[dict[str, Tensor], Tensor]:
        """Return the float32 outputs under torchvision's names, and the anchors (A, 4)."""
        outputs = self.detector.head([feature.contiguous() for feature in pyramid.values()])
        anchors = generate_priors(pyramid, self.anchor_shapes).boxes
        return {name: output.float() for name, output in outputs.items()}, anchors

    def forward(self, pyramid: FeaturePyramid) -> DecodedOutput:
        outputs, anchors = self.forward_raw(pyramid)
        decode = self.detector.box_coder.decode_single
        boxes = torch.stack([decode(offsets, anchors) for offsets in outputs["bbox_regression"]])
        return DecodedOutput(boxes=boxes, scores=self.compute_scores(outputs["cls_logits"]))

    def create_loss(self, params: LossParams) -> nn.Module:
        return TorchvisionLoss()


class TorchvisionLoss(nn.Module):
    """The classification and box losses of a `TorchvisionHead`, as torchvision computes them."""

    def forward(
        self, head: TorchvisionHead, pyramid: FeaturePyramid, targets: TargetBatch
    ) -> dict[str, Tensor]:
        outputs, anchors = head.forward_raw(pyramid)
        image_targets = [
            {"boxes": boxes, "labels": labels}
            for boxes, labels in split_targets(targets, head.label_offset)
        ]
        matches = [head.matcher.match_boxes(target["boxes"], anchors) for target in image_targets]
        compute_loss = head.get_loss_function()
        with torch.autocast(anchors.device.type, enabled=False):
            losses = compute_loss(image_targets, outputs, [anchors] * len(image_targets), matches)
        return {"class_loss": losses["classification"], "box_loss": losses["bbox_regression"]}


class SsdHead(TorchvisionHead):
    """SSD: six default boxes a cell, and a softmax whose class 0 is the background."""

    matcher = Matcher(positive_iou=0.5, negative_iou=0.5, force_best_matches=True)
    label_offset = 1

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.anchor_shapes = {
            stride: generate_anchor_shapes([3 * stride], (1 / 3, 0.5, 1, 2, 3))
            + generate_anchor_shapes([4.2 * stride], [1])
            for stride in level_channels
        }
        anchor_counts = [len(shapes) for shapes in self.anchor_shapes.values()]
        class_count = 1 + len(spec.classes)
        head = ssd.SSDHead(list(level_channels.values()), anchor_counts, class_count)
        self.detector = ssd.SSD(
            nn.Identity(), DefaultBoxGenerator([[2]]), (1, 1), class_count, head=head
        )

    def compute_scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(2)[..., 1:]

    def get_loss_function(self) -> Callable[..., dict[str, Tensor]]:
        return self.detector.compute_loss


class RetinaNetHead(TorchvisionHead):
    """RetinaNet: nine anchors a cell, layers that the levels share, and the focal loss."""

    matcher = Matcher(positive_iou=0.5, negative_iou=0.4, allow_low_quality_matches=True)
    label_offset = 0

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.anchor_shapes = {
            stride: generate_anchor_shapes([4 * stride * 2 ** (step / 3) for step in range(3)])
            for stride in level_channels
        }
        dummy_backbone: Any = nn.Identity()
        dummy_backbone.out_channels = level_channels[min(level_channels)]
        self.detector = retinanet.RetinaNet(dummy_backbone, len(spec.classes))

    def compute_scores(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def get_loss_function(self) -> Callable[..., dict[str, Tensor]]:
        return self.detector.head.compute_loss

    def get_class_layers(self) -> list[nn.Module]:
        return [self.detector.head.classification_head.cls_logits]
