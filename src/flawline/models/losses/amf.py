"""AMF-Softmax: an additive margin, and class weights from each class's running F-measure."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from flawline.utils import distributed

_AVERAGING_STEPS = 50  # the time constant of the running counts
_MIN_CLASS_WEIGHT = 0.05  # with a weight of 0, a class that is already learned would be forgotten


class AmfSoftmaxLoss(nn.Module):
    """Cross-entropy of scaled cosines with a margin, in which a class has the weight 1 - F1."""

    # (2, classes): the numerator of F1, 2 TP, and its denominator, labelled plus predicted.
    running_counts: Tensor

    def __init__(self, class_count: int, scale: float, margin: float) -> None:
        super().__init__()
        self.scale = scale
        self.margin = margin
        self.register_buffer("running_counts", torch.zeros(2, class_count))

    def forward(self, cosines: Tensor, labels: Tensor) -> Tensor:
        """Update the counts, and return the mean loss of `cosines` (S, C) and `labels` (S,)."""
        labelled = one_hot(labels, cosines.shape[1])
        predicted = one_hot(cosines.argmax(1), cosines.shape[1])
        counts = torch.stack([2 * labelled * predicted, labelled + predicted]).sum(1).float()
        self.running_counts.lerp_(distributed.all_reduce_mean(counts), 1 / _AVERAGING_STEPS)
        f1_scores = self.running_counts[0] / self.running_counts[1].clamp(min=1e-9)
        class_weights = (1 - f1_scores).clamp(min=_MIN_CLASS_WEIGHT)
        return cross_entropy(self.scale * (cosines - self.margin * labelled), labels, class_weights)
