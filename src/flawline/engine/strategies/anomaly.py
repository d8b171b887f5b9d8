"""The strategy for a model without a supervised head, and the fit of any anomaly model."""

import math
import time

import numpy as np
import torch
from torch import Tensor

from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.engine.hardware import select_device
from flawline.engine.strategies.task import FitTask
from flawline.engine.training_state import TrainingState
from flawline.engine.validation import validate_model
from flawline.imaging.preprocess import convert_to_batch
from flawline.models.anomaly import AnomalyModel
from flawline.postprocess.tiles import compute_tile_boxes, crop_tile
from flawline.transforms.sampler import Sampler
from flawline.utils import console

_MAX_PIXEL_COUNT = 50_000_000  # more changes the Gaussian little, and all features stay in memory
_MIN_IMAGE_COUNT = 8  # however large they are, for the spread of their peaks


def fit_anomaly_only(task: FitTask) -> TrainingState:
    """Fit the model's anomaly model on the first variant, which is the plain one if it exists."""
    start_time = time.perf_counter()
    model = task.model
    assert model.anomaly is not None
    state = TrainingState(list(task.train_split.images)[:1])
    device = select_device(task.params.device)
    fit_anomaly_model(model.anomaly, task.train_split, state.variant, task.params.seed, device)
    val_metrics = validate_model(model.to(device), task.val_split, state.variant)
    metrics = state.record_validation(model.cpu(), {"epoch": 1}, val_metrics)
    state.history.append(metrics | {"seconds": time.perf_counter() - start_time})
    return state


@torch.no_grad()
def fit_anomaly_model(
    model: AnomalyModel,
    split: PreprocessedSplit,
    variant: PreprocessingVariant,
    seed: int,
    device: torch.device,
) -> None:
    """Fit `model` on a random subset of the good images of `split`, and leave it on the CPU."""
    indices = np.random.default_rng(seed).permutation(Sampler(split).good_indices).tolist()
    pixel_counts = np.cumsum([math.prod(split.sizes[index]) for index in indices])
    image_count = max(_MIN_IMAGE_COUNT, int(np.searchsorted(pixel_counts, _MAX_PIXEL_COUNT)))
    model.to(device).eval()
    features = [
        _extract_tile_features(model, split, variant, index, device)
        for index in indices[:image_count]
    ]
    model.cpu().fit(features)
    console.stdout.print(f"Fitted the anomaly model on {len(features)} good images.")


def _extract_tile_features(
    model: AnomalyModel,
    split: PreprocessedSplit,
    variant: PreprocessingVariant,
    index: int,
    device: torch.device,
) -> list[Tensor]:
    """Return the features (1, C, h, w) of each tile of image `index`."""
    image, image_size = split.images[variant][index], split.sizes[index]
    # An input of the full-image pass is not tiled.
    tile_size = split.geometry.input_size if index in split.image_indices else image_size
    tiles = (crop_tile(image, box) for box in compute_tile_boxes(image_size, tile_size))
    batches = (torch.tensor(convert_to_batch(tile[None]), device=device) for tile in tiles)
    return [model.extract_features(batch).cpu() for batch in batches]
