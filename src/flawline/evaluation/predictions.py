"""Running and timing an ONNX model on a split's original images, as in production."""

import math
import statistics
import time
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice

import numpy as np

from flawline.data.dataset import Dataset, ImageRecord, Split
from flawline.evaluation.average_precision import DetectionMetrics, evaluate_detections
from flawline.inference.inspector import BundleInspector
from flawline.structures.prediction import Prediction
from flawline.structures.target import Target

_MIN_LATENCY_CALLS = 5
_MAX_LATENCY_CALLS = 110
_MAX_LATENCY_PIXELS = 100_000_000  # over all calls, so large images get fewer
_CALLS_PER_WARMUP_CALL = 11


@dataclass(frozen=True)
class SplitPredictions:
    """A model's prediction for each of `records`, with labels that index `classes`."""

    records: list[ImageRecord]
    classes: list[str]
    predictions: list[Prediction]

    @cached_property
    def targets(self) -> list[Target]:
        """The ground truth of each record."""
        return [record.get_target() for record in self.records]

    @cached_property
    def metrics(self) -> DetectionMetrics:
        """The box-level metrics at the IoUs from 0.5 to 0.95."""
        return evaluate_detections(self.targets, self.predictions, self.classes)

    @cached_property
    def metrics_at_iou_50(self) -> DetectionMetrics:
        """The box-level metrics at IoU 0.5 only, which are faster to compute."""
        return evaluate_detections(self.targets, self.predictions, self.classes, only_iou_50=True)

    @property
    def quality_error_count(self) -> int:
        """The number of images that the image quality check rejected."""
        return sum(bool(prediction.quality_error) for prediction in self.predictions)


def predict_split(
    inspector: BundleInspector,
    dataset: Dataset,
    records: list[ImageRecord],
    with_polygons: bool = False,
) -> SplitPredictions:
    """Run `inspector` on `records`, one image per core. A single-threaded one is the fastest."""
    detect_defects = partial(inspector.detect_defects, with_polygons=with_polygons)
    predictions = dataset.map_pixels(detect_defects, records)
    return SplitPredictions(records, inspector.manifest.classes, predictions)


def subsample_records(
    records: list[ImageRecord], max_pixels: int, max_count: int, min_count: int = 1
) -> list[ImageRecord]:
    """Return at most `max_count` evenly spaced `records`, with about `max_pixels` at most in total.

    `min_count` takes priority over `max_pixels`. The first record is always included.
    """
    total_pixels = sum(math.prod(record.size) for record in records)
    count_within_pixels = math.ceil(max_pixels * len(records) / total_pixels)
    count = min(len(records), max_count, max(count_within_pixels, min_count))
    return [records[index * len(records) // count] for index in range(count)]


def measure_latency_ms(
    inspector: BundleInspector, dataset: Dataset, split: Split, min_score: float
) -> float:
    """Return the median time from a decoded image of `split` to its boxes, one image at a time."""
    records = dataset.get_records(split)
    geometry = dataset.index.geometry
    mean_pixels = np.mean([math.prod(geometry.get_resized_size(record.size)) for record in records])
    call_count = int(
        np.clip(_MAX_LATENCY_PIXELS / mean_pixels, _MIN_LATENCY_CALLS, _MAX_LATENCY_CALLS)
    )
    sample = records[:: max(1, len(records) // call_count)]
    durations = []
    for image in map(dataset.read_pixels, islice(cycle(sample), call_count)):
        start = time.perf_counter()
        inspector.detect_defects(image, min_score)
        durations.append(time.perf_counter() - start)
    warmup_count = math.ceil(call_count / _CALLS_PER_WARMUP_CALL)
    return 1000 * statistics.median(durations[warmup_count:])
