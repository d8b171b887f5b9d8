"""The interface of a head: all that training, compression and export know about one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from flawline.config.train import LossParams
from flawline.models.outputs import HeadOutput
from flawline.models.priors import FeaturePyramid
from flawline.models.spec import DetectorSpec
from flawline.structures.sample import Sample
from flawline.structures.target import Target

FeatureExtractor = Callable[[Tensor], FeaturePyramid]  # takes uint8 (B, H, W, C)


@dataclass(frozen=True)
class QuantizedLayer:
    """A convolution of a head that is quantized to INT8.

    Attributes:
        conv: The layer.
        output_range: The minimum and maximum of its quantized output. None calibrates them.
    """

    conv: nn.Conv2d
    output_range: tuple[float, float] | None = None


class Head(nn.Module, ABC):
    """The base class of all heads.

    A subclass is constructed as `Subclass(spec, level_channels)`, where `level_channels` is the
    channel count of each pyramid level by stride. It implements `forward`, and either `create_loss`
    or, with the capability `fits_in_one_step`, `fit`. The other methods are optional.

    Attributes:
        capabilities: The head's capabilities in the registry.
        output_names: The attributes of `forward`'s result that become the ONNX outputs.
    """

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        self.capabilities = spec.capabilities
        self.output_names = ["boxes", "scores"]

    @abstractmethod
    def forward(self, pyramid: FeaturePyramid) -> HeadOutput:
        """Return the candidate boxes and their scores, before NMS."""

    def create_loss(self, params: LossParams) -> nn.Module:
        """Return the training loss, a module that is called as `loss(head, pyramid, targets)`.

        `targets` is a `TargetBatch`. With the capability `supports_distillation`, the loss may also
        get the keyword `teacher_output`. It returns the result of `ModelWithLoss.forward`.
        """
        raise NotImplementedError(f"{type(self).__name__} does not implement create_loss")

    def fit(
        self,
        extract_features: FeatureExtractor,
        samples: Iterable[Sample],
        sample_count: int,
        targets: Sequence[Target],
        rng: np.random.Generator,
    ) -> None:
        """Set the head's parameters in one step, without gradient descent.

        Args:
            extract_features: Computes the head's input from a batch of images.
            samples: Training examples, generated lazily.
            sample_count: The length of `samples`.
            targets: The ground truth of every image in the train split.
            rng: The source of all random draws.
        """
        raise NotImplementedError(f"{type(self).__name__} does not implement fit")

    def get_hidden_layers(self) -> list[nn.Module]:
        """Return the modules whose weights Muon optimizes. Output layers are left to AdamW."""
        return []

    def get_class_layers(self) -> list[nn.Module]:
        """Return the modules that a warm start reinitializes if the class list has changed."""
        return []

    def get_quantized_layers(self) -> list[QuantizedLayer]:
        """Return the output layers that are quantized. The others stay in float32."""
        return []

    def get_tunable_settings(self) -> dict[str, list[float]]:
        """Return the candidate values of each setting that validation selects after training."""
        return {}

    def set_tunable_setting(self, spec: DetectorSpec, name: str, value: float) -> DetectorSpec:
        """Set the tunable setting `name`, and return a copy of `spec` that records `value`."""
        raise KeyError(f"{type(self).__name__} has no tunable setting {name!r}")
