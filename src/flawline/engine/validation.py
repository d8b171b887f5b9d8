"""Validation of a torch model, through the tiled predictor that inference uses."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

import numpy as np
import torch

from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.evaluation.average_precision import evaluate_detections
from flawline.evaluation.image_metrics import compute_image_metrics
from flawline.imaging.preprocess import convert_to_batch
from flawline.inference.predictor import NetworkOutputs, TiledPredictor
from flawline.models.detector import Detector
from flawline.structures.geometry import InputGeometry

_PIXELS_PER_BATCH = 600_000


@dataclass(frozen=True)
class ValidationMetrics:
    """A model's accuracy on a split.

    Attributes:
        map50: The mAP at an IoU of 0.5, or 0 if the split has no labelled box.
        map50_95: The mAP over the IoUs from 0.5 to 0.95.
        image_ap: The average precision of the images' scores, which measures the verdicts at every
            threshold. It is None unless the split has both good and defective images.
    """

    map50: float
    map50_95: float
    image_ap: float | None = None


def validate_model(
    model: Detector, split: PreprocessedSplit, variant: PreprocessingVariant
) -> ValidationMetrics:
    """Return the metrics of `model` on the `variant` images of `split`."""
    # The stored inputs of the full-image pass are skipped: the predictor creates its own.
    step = split.image_indices.step
    results = create_predictor(model, split.geometry).predict(split.images[variant][::step])
    predictions, targets = [prediction for (prediction,) in results], split.targets[::step]
    box_metrics = evaluate_detections(targets, predictions, model.spec.output_classes)
    image_metrics = compute_image_metrics(
        np.array([prediction.scores.max(initial=0) for prediction in predictions]),
        np.array([len(target.labels) > 0 for target in targets]),
    )
    image_ap = image_metrics.average_precision if image_metrics else None
    return ValidationMetrics(box_metrics.map50, box_metrics.map50_95, image_ap)


def create_predictor(model: Detector, geometry: InputGeometry) -> TiledPredictor:
    """Return a predictor that runs `model` on its current device, and puts it in eval mode."""
    backend, spec = partial(_run_in_batches, model), model.spec
    return TiledPredictor(backend, geometry, spec.nms_config, spec.anomaly_label)


@torch.no_grad()
def _run_in_batches(
    model: Detector, tiles: Iterable[np.ndarray], tile_count: int
) -> Iterator[NetworkOutputs]:
    """Yield the outputs of each of `tiles`. Consecutive tiles of one shape form a batch."""
    device = next(model.eval().parameters()).device
    for shape, same_shape_tiles in groupby(tiles, np.shape):
        batch_size = math.ceil(_PIXELS_PER_BATCH / math.prod(shape[:2]))
        while batch := list(islice(same_shape_tiles, batch_size)):
            images = torch.from_numpy(convert_to_batch(np.stack(batch))).to(device)
            outputs = model.forward_export(images)
            arrays = {name: output.cpu().numpy() for name, output in outputs.items()}
            for row in range(len(batch)):
                yield {name: array[row] for name, array in arrays.items()}
