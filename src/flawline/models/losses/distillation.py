"""Knowledge distillation from the unpruned model into the pruned one."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import complete_box_iou_loss

from flawline.models.outputs import DenseHeadOutput

_MIN_TEACHER_SCORE = 0.05  # below it, the teacher's box is not a meaningful target


def compute_distillation_loss(
    student: DenseHeadOutput, teacher: DenseHeadOutput, box_weight: float
) -> Tensor:
    """Return the scores' KL divergence plus the boxes' weighted CIoU loss, summed over the priors.

    It is zero for equal outputs. Neither output may have objectness logits.
    """
    target_scores = teacher.class_scores
    cross_entropy = binary_cross_entropy_with_logits(student.logits, target_scores, reduction="sum")
    entropy = binary_cross_entropy_with_logits(teacher.logits, target_scores, reduction="sum")
    weights = target_scores.amax(dim=2)
    is_foreground = weights > _MIN_TEACHER_SCORE
    box_losses = complete_box_iou_loss(student.boxes[is_foreground], teacher.boxes[is_foreground])
    return cross_entropy - entropy + box_weight * (weights[is_foreground] * box_losses).sum()
