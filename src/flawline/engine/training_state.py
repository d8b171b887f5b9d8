"""The progress of a training, apart from its trainer: metrics, selections and the best weights."""

from dataclasses import dataclass, field
from typing import Any, Self

from torch import Tensor

from flawline.data.preprocessed import PreprocessingVariant
from flawline.engine.validation import ValidationMetrics
from flawline.models.detector import Detector
from flawline.transforms.crop_request import CropRequest
from flawline.utils import console

# The verdicts come first. The mAPs decide between epochs with nearly equal image AP.
_IMAGE_AP_WEIGHT = 5.0
# The accuracy by which enhancement must win. Early in training, noise gives about half of that.
_MIN_ENHANCEMENT_GAIN = 0.03

EpochMetrics = dict[str, float]


@dataclass
class TrainingState:
    """The state after an epoch, and the result of `fit_model`.

    Attributes:
        variants: The preprocessing variants in use: all at first, and then the selected one.
        variant_map50: The validation mAP50 of each variant, when they were compared.
        history: The metrics of each epoch.
        hard_negatives: The false positives that have been mined on good parts.
        best_metrics: The metrics of the best validated epoch.
        best_weights: The state dict of that epoch's model.
    """

    variants: list[PreprocessingVariant]
    variant_map50: dict[PreprocessingVariant, float] = field(default_factory=dict)
    history: list[EpochMetrics] = field(default_factory=list)
    hard_negatives: list[CropRequest] = field(default_factory=list)
    best_metrics: EpochMetrics = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def is_variant_selected(self) -> bool:
        """Whether only one preprocessing variant remains."""
        return len(self.variants) == 1

    @property
    def variant(self) -> PreprocessingVariant:
        """The selected variant or, before the selection, the first."""
        return self.variants[0]

    def select_variant(self, metrics: dict[PreprocessingVariant, ValidationMetrics]) -> None:
        """Keep the enhanced images if their `metrics` are clearly better, or else the plain."""
        self.variant_map50 = {variant: values.map50 for variant, values in metrics.items()}
        plain, enhanced = metrics["plain"], metrics["enhanced"]
        gain = _compute_accuracy(enhanced) - _compute_accuracy(plain)
        self.variants = ["enhanced" if gain > _MIN_ENHANCEMENT_GAIN else "plain"]
        image_aps = ""
        if plain.image_ap is not None:
            image_aps = f" Image AP is {plain.image_ap:.3f} and {enhanced.image_ap:.3f}."
        console.stdout.print(
            f"Validation mAP50 is {plain.map50:.3f} on plain images and {enhanced.map50:.3f} on "
            f"enhanced images.{image_aps} Training continues with {self.variant} images."
        )

    def record_validation(
        self, model: Detector, epoch_metrics: EpochMetrics, val_metrics: ValidationMetrics
    ) -> EpochMetrics:
        """Return `epoch_metrics` with `val_metrics`, and copy the weights if they are the best.

        An epoch before the selection of the variant cannot be the best. A tie goes to the later.
        """
        metrics = epoch_metrics | {
            "val_map50": val_metrics.map50,
            "val_map50_95": val_metrics.map50_95,
        }
        if val_metrics.image_ap is not None:
            metrics["val_image_ap"] = val_metrics.image_ap
        if self.is_variant_selected and (
            not self.best_metrics
            or _compute_fitness(metrics) >= _compute_fitness(self.best_metrics)
        ):
            self.best_metrics = metrics
            self.best_weights = {name: value.clone() for name, value in model.state_dict().items()}
        return metrics

    def to_dict(self) -> dict[str, Any]:
        """Return the state in the types that `torch.load` accepts with `weights_only`."""
        return vars(self) | {"hard_negatives": [tuple(request) for request in self.hard_negatives]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Return the state that `to_dict` converted to `values`."""
        state = cls(**values)
        state.hard_negatives = [CropRequest(*request) for request in values["hard_negatives"]]
        return state


def _compute_fitness(metrics: EpochMetrics) -> float:
    # mAP50 alone is noisy on a small split, and does not reward tighter boxes.
    box_fitness = metrics["val_map50"] + metrics["val_map50_95"]
    return _IMAGE_AP_WEIGHT * metrics.get("val_image_ap", 0) + box_fitness


def _compute_accuracy(metrics: ValidationMetrics) -> float:
    """Return the mean of the image AP and the mAP50, or the latter without good images."""
    return metrics.map50 if metrics.image_ap is None else (metrics.image_ap + metrics.map50) / 2
