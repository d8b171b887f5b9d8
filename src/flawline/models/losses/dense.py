"""The loss of the dense heads: objectness, classification and box regression."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot
from torchvision.ops import sigmoid_focal_loss

from flawline.config.train import LossParams
from flawline.models.losses.assigners import Assignment, assign_by_anchor_shape, assign_task_aligned
from flawline.models.losses.box_losses import IOU_LOSSES, compute_kl_loss, compute_squared_loss
from flawline.models.losses.distillation import compute_distillation_loss
from flawline.models.losses.segmentation import compute_image_loss, compute_mask_loss
from flawline.models.outputs import DenseHeadOutput
from flawline.models.priors import FeaturePyramid
from flawline.structures.batch import TargetBatch
from flawline.utils import distributed

_AVERAGING_STEPS = 80  # the time constant of the running counts
_MAX_BETA = 4.0


class LevelBalancer(nn.Module):
    """Computes beta, the weight of each level's positives in the multi-scale focal loss."""

    running_counts: Tensor  # (2, levels): positives and negatives

    def __init__(self, level_count: int) -> None:
        super().__init__()
        self.register_buffer("running_counts", torch.zeros(2, level_count))

    def forward(self, counts: Tensor) -> Tensor:
        """Add one step's `counts` (2, levels) to the running counts, and return beta (levels,).

        Beta is above 1 where positives are rarer than on the middle level.
        """
        self.running_counts.lerp_(counts, 1 / _AVERAGING_STEPS)
        ratios = (self.running_counts[0] + 1e-3) / (self.running_counts[1] + 1e-3)
        return (ratios[len(ratios) // 2] / ratios).clamp(1 / _MAX_BETA, _MAX_BETA)


class DenseLoss(nn.Module):
    """The loss that `params` configure, for a `DenseHead` with levels at `strides`."""

    def __init__(self, params: LossParams, strides: list[int]) -> None:
        super().__init__()
        self.params = params
        self.strides = strides
        self.level_balancer = LevelBalancer(len(strides))

    def forward(
        self,
        head: nn.Module,
        pyramid: FeaturePyramid,
        targets: TargetBatch,
        teacher_output: DenseHeadOutput | None = None,
    ) -> dict[str, Tensor]:
        """Run `head` on `pyramid`, and return `compute_losses` of its output, in float32."""
        output = head(pyramid)
        with torch.autocast(targets.boxes.device.type, enabled=False):
            return self.compute_losses(output, targets, teacher_output)

    def compute_losses(
        self,
        output: DenseHeadOutput,
        targets: TargetBatch,
        teacher_output: DenseHeadOutput | None = None,
    ) -> dict[str, Tensor]:
        """Return the losses, divided by the sum of the target scores, and the statistics to log."""
        params = self.params
        if params.assigner == "task_aligned":
            assignment = assign_task_aligned(output, targets)
        else:
            assignment = assign_by_anchor_shape(output, targets, params.assigner == "multi_anchor")
        foreground_loss, statistics = self._compute_foreground_loss(output, assignment)
        if output.objectness_logits is None:
            totals = {"class_loss": foreground_loss}
        else:
            class_loss = params.class_weight * _compute_positive_class_loss(output, assignment)
            totals = {"objectness_loss": foreground_loss, "class_loss": class_loss}
        box_losses = self._compute_box_losses(output, assignment)
        totals["box_loss"] = params.box_weight * (box_losses * assignment.scores).sum()
        if teacher_output is not None:
            totals["teacher_loss"] = compute_distillation_loss(
                output, teacher_output, params.box_weight
            )
        # Without the minimum, a batch of good parts would weigh many times as much as any other.
        batch_size = len(targets.boxes)
        normalizer = distributed.all_reduce_mean(assignment.scores.sum()).clamp(min=batch_size)
        losses = {name: total / normalizer for name, total in totals.items()}
        if output.mask_logits is not None:
            losses["mask_loss"] = compute_mask_loss(output, targets)
            losses["image_loss"] = compute_image_loss(output, targets, self.strides)
        return losses | statistics

    def _compute_foreground_loss(
        self, output: DenseHeadOutput, assignment: Assignment
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the sum over all priors of the loss `params.presence`, and the statistics to log.

        It applies to the objectness or, if the head has none, to each class.
        """
        params = self.params
        if output.objectness_logits is None:
            logits, channels = output.logits, assignment.labels
        else:
            logits, channels = output.objectness_logits, torch.zeros_like(assignment.labels)
        positives = assignment.image_indices, assignment.prior_indices, channels
        target_scores = torch.zeros_like(logits).index_put(positives, assignment.scores)
        if params.presence == "bce":
            losses = binary_cross_entropy_with_logits(logits, target_scores, reduction="none")
        else:
            losses = sigmoid_focal_loss(logits, target_scores, params.alpha, params.gamma)
        if assignment.ignore_mask is not None:
            losses = losses * ~assignment.ignore_mask[..., None]
        if params.presence != "multiscale_focal":
            return losses.sum(), {}
        positive_betas, statistics = self._balance_levels(output, assignment)
        return losses.sum() + (losses[positives] * (positive_betas - 1)).sum(), statistics

    def _balance_levels(
        self, output: DenseHeadOutput, assignment: Assignment
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the beta (P,) of each positive, and each level's counts and beta by log name."""
        level_strides = output.logits.new_tensor(self.strides)
        prior_levels = (output.priors.strides[:, None] == level_strides).float()  # one-hot (A, L)
        positive_levels = prior_levels[assignment.prior_indices]
        image_counts: Tensor | int = len(output.logits)  # in which a prior has a loss
        if assignment.ignore_mask is not None:
            image_counts = image_counts - assignment.ignore_mask.sum(0)[:, None]
        positive_counts = positive_levels.sum(0)
        negative_counts = (image_counts * prior_levels).sum(0) - positive_counts
        counts = distributed.all_reduce_mean(torch.stack([positive_counts, negative_counts]))
        betas = self.level_balancer(counts)
        statistics = {"positives": counts[0], "negatives": counts[1], "beta": betas}
        return positive_levels @ betas, {
            f"{name}_stride_{stride}": value
            for name, values in statistics.items()
            for stride, value in zip(self.strides, values, strict=True)
        }

    def _compute_box_losses(self, output: DenseHeadOutput, assignment: Assignment) -> Tensor:
        """Return the loss `params.box` (P,) of each positive."""
        image_indices, prior_indices = assignment.image_indices, assignment.prior_indices
        boxes = output.boxes[image_indices, prior_indices]
        if self.params.box == "squared":
            strides = output.priors.strides[prior_indices]
            return compute_squared_loss(boxes, assignment.boxes, strides)
        if self.params.box == "kl":
            errors = (boxes - assignment.boxes) / output.priors.sizes[prior_indices].repeat(1, 2)
            log_variances = output.log_variances[image_indices, prior_indices]
            return compute_kl_loss(errors, log_variances).mean(1)
        return IOU_LOSSES[self.params.box](boxes, assignment.boxes)


def _compute_positive_class_loss(output: DenseHeadOutput, assignment: Assignment) -> Tensor:
    """Return the binary cross-entropy of the positives' classes, weighted by score and summed."""
    logits = output.logits[assignment.image_indices, assignment.prior_indices]
    target_scores = one_hot(assignment.labels, logits.shape[1]).float()
    return binary_cross_entropy_with_logits(
        logits, target_scores, assignment.scores[:, None], reduction="sum"
    )
