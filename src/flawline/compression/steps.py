"""The steps of compression, each measured on the validation split and accepted or rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from flawline.compression.channel_pruning import count_flops
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.config.params import EvaluateParams
from flawline.data.dataset import Dataset
from flawline.evaluation.image_metrics import compute_image_metrics
from flawline.evaluation.predictions import measure_latency_ms, predict_split
from flawline.evaluation.thresholds import select_thresholds
from flawline.evaluation.verdicts import PartScores
from flawline.inference.bundle import Manifest
from flawline.inference.inspector import BundleInspector
from flawline.models.detector import Detector
from flawline.models.tta import FlipAxes

_MAX_ESCAPE_TOLERANCE = 0.01  # however large prune.tolerance is
_LATENCY_MIN_SCORE = 0.25  # a substitute for the threshold, which is not selected yet


class CompressionStep(BaseModel):
    """The size, speed and accuracy of one ONNX model. The fields are stored in prune's record.

    The error rates are those at the threshold that evaluate's defaults would select for the model.
    """

    name: str
    megabytes: float
    mflops: float
    latency_ms: float
    val_map50: float
    val_map50_95: float
    val_escape_rate: float | None  # None without defective parts
    val_false_reject_rate: float | None  # None without good parts
    val_image_ap: float | None = None  # None unless there are both good and defective parts
    kept: bool = True

    def matches_baseline(self, baseline: "CompressionStep", tolerance: float) -> bool:
        """Return whether the mAP50 and both error rates are within `tolerance` of `baseline`."""
        max_escape_rate = (baseline.val_escape_rate or 0) + min(tolerance, _MAX_ESCAPE_TOLERANCE)
        if baseline.val_false_reject_rate is None:  # nothing then limits how low a threshold goes
            max_escape_rate = max(max_escape_rate, EvaluateParams().target_escape_rate)
        max_false_reject_rate = (baseline.val_false_reject_rate or 0) + tolerance
        return (
            self.val_map50 >= baseline.val_map50 - tolerance
            and (self.val_escape_rate or 0) <= max_escape_rate
            and (self.val_false_reject_rate or 0) <= max_false_reject_rate
        )


@dataclass
class CompressionCandidates:
    """A sequence of ONNX models, each compared with the first. Latency does not affect the choice.

    Attributes:
        dataset: The data set on whose validation split the models are measured.
        manifest: The preprocessing and post-processing of the models.
        tolerance: The argument of `CompressionStep.matches_baseline`.
        tta_flips: The flips over which each model averages; empty for none.
        directory: Where the models are written.
        steps: The measurements so far, in order.
    """

    dataset: Dataset
    manifest: Manifest
    tolerance: float
    tta_flips: list[FlipAxes]
    directory: Path
    steps: list[CompressionStep] = field(default_factory=list)

    @property
    def selected_step(self) -> CompressionStep:
        """The last step that was accepted."""
        return next(step for step in reversed(self.steps) if step.kept)

    def get_model_file(self, name: str) -> Path:
        """Return the path of the ONNX model of the step `name`."""
        return self.directory / f"{name}.onnx"

    def add_float_step(self, name: str, model: Detector, examples: Sequence[Tensor]) -> None:
        """Export `model` and measure it. FLOPs are counted on the first of `examples`."""
        export_onnx(model, examples, self.get_model_file(name), self.tta_flips)
        pass_count = max(1, len(self.tta_flips))
        self._measure_step(name, pass_count * count_flops(model, examples[0]) / 1e6)

    def add_int8_step(self, name: str, model: Detector, calibration_images: np.ndarray) -> None:
        """Quantize the selected step, which is `model` or a pruned copy of it, and measure it."""
        source_file = self.get_model_file(self.selected_step.name)
        quantize_model(model, source_file, calibration_images, self.get_model_file(name))
        self._measure_step(name, self.selected_step.mflops)

    def _measure_step(self, name: str, mflops: float) -> None:
        model_file = self.get_model_file(name)
        inspector = BundleInspector(model_file, self.manifest, threads=1)
        multithreaded_inspector = BundleInspector(model_file, self.manifest)
        predictions = predict_split(inspector, self.dataset, self.dataset.get_records("val"))
        metrics, classes = predictions.metrics, self.manifest.classes
        groups = np.arange(len(predictions.records))
        part_scores = PartScores.from_predictions(predictions, self.manifest, groups)
        threshold = select_thresholds(EvaluateParams(), part_scores, metrics, classes).threshold
        rates = part_scores.apply_thresholds(np.full(len(classes), threshold)).compute_rates()
        image_metrics = compute_image_metrics(
            part_scores.scores.max(axis=1), part_scores.is_defective
        )
        step = CompressionStep(
            name=name,
            megabytes=model_file.stat().st_size / 1e6,
            mflops=mflops,
            latency_ms=measure_latency_ms(
                multithreaded_inspector, self.dataset, "val", _LATENCY_MIN_SCORE
            ),
            val_map50=metrics.map50,
            val_map50_95=metrics.map50_95,
            val_escape_rate=rates["escape_rate"].value,
            val_false_reject_rate=rates["false_reject_rate"].value,
            val_image_ap=image_metrics.average_precision if image_metrics else None,
        )
        step.kept = not self.steps or step.matches_baseline(self.steps[0], self.tolerance)
        self.steps.append(step)
