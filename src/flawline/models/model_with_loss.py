"""The module that training optimizes."""

import copy

from torch import Tensor, nn

from flawline.config.train import LossParams
from flawline.models.detector import Detector
from flawline.structures.batch import Batch


class ModelWithLoss(nn.Module):
    """A detector and its head's loss as one module, so that DDP and checkpoints cover both."""

    def __init__(
        self, model: Detector, params: LossParams, teacher: Detector | None = None
    ) -> None:
        """`teacher` is distilled into `model`. It needs the same head and levels."""
        super().__init__()
        self.model = model
        self.teacher = teacher and copy.deepcopy(teacher).eval().requires_grad_(False)
        self.loss = model.head.create_loss(params)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return scalars by name. Those that end in `_loss` are summed; the others are logged."""
        teacher_arguments = {"teacher_output": self.teacher(batch.images)} if self.teacher else {}
        pyramid = self.model.extract_features(batch.images)
        return self.loss(self.model.head, pyramid, batch.targets, **teacher_arguments)
