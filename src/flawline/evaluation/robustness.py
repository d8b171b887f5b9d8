"""A bundle's test metrics under simulated wear of the illumination, the lens and the sensor."""

import numpy as np
from pydantic import BaseModel, Field

from flawline.data.dataset import Dataset, ImageRecord
from flawline.evaluation.intervals import Rate
from flawline.evaluation.predictions import SplitPredictions, subsample_records
from flawline.evaluation.verdicts import PartScores
from flawline.imaging.degradation import Degradation
from flawline.imaging.depth import convert_to_8_bits
from flawline.inference.bundle import Manifest
from flawline.inference.inspector import BundleInspector
from flawline.structures.prediction import Prediction

_MAX_PIXELS = 120_000_000
_MAX_IMAGES = 400
_DEGRADATIONS = (
    Degradation(),
    *(Degradation(gain=gain) for gain in (0.8, 0.6)),
    *(Degradation(blur_x=sigma, blur_y=sigma) for sigma in (1, 2)),
    *(Degradation(noise=sigma) for sigma in (4, 12)),
)


class CorruptionResult(BaseModel, serialize_by_alias=True):
    """The test metrics by image under one `condition`. A quality error stops an image."""

    condition: str
    image_count: int = Field(serialization_alias="images")
    escape_rate: Rate
    false_reject_rate: Rate
    quality_error_count: int = Field(serialization_alias="errors")
    map50: float | None


def evaluate_robustness(
    inspector: BundleInspector, dataset: Dataset, records: list[ImageRecord], has_map: bool
) -> list[CorruptionResult]:
    """Return the metrics on a subsample of `records`: unaltered, and under each degradation.

    Their mAP50 is None unless `has_map`.
    """
    manifest = inspector.manifest

    def predict_degraded(image: np.ndarray) -> list[Prediction]:
        image = convert_to_8_bits(image, manifest.preprocessing.depth_curve)
        return [
            inspector.detect_defects(degradation(image), with_polygons=False)
            for degradation in _DEGRADATIONS
        ]

    # Defective images come first, so that even the smallest subsample has one.
    sorted_records = sorted(records, key=lambda record: not record.labels)
    sample = subsample_records(sorted_records, _MAX_PIXELS, _MAX_IMAGES)
    predictions_by_image = dataset.map_pixels(predict_degraded, sample)
    results = []
    for index, degradation in enumerate(_DEGRADATIONS):
        predictions = [image_predictions[index] for image_predictions in predictions_by_image]
        split = SplitPredictions(sample, manifest.classes, predictions)
        results.append(_summarize_condition(degradation, split, manifest, has_map))
    return results


def _summarize_condition(
    degradation: Degradation, split: SplitPredictions, manifest: Manifest, has_map: bool
) -> CorruptionResult:
    image_count = len(split.records)
    # The report shows no intervals for these rates, so each image can be a group of its own.
    part_scores = PartScores.from_predictions(split, manifest, np.arange(image_count))
    rates = part_scores.apply_thresholds(manifest.thresholds).compute_rates()
    return CorruptionResult(
        condition=str(degradation),
        image_count=image_count,
        escape_rate=rates["escape_rate"],
        false_reject_rate=rates["false_reject_rate"],
        quality_error_count=split.quality_error_count,
        map50=split.metrics_at_iou_50.map50 if has_map else None,
    )
