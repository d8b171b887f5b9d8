"""Hard-negative mining: the model's false positives on good parts become training examples."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from torch.utils.data import Dataset, Subset

from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.engine.validation import create_predictor
from flawline.models.detector import Detector
from flawline.postprocess.tiles import compute_tile_boxes
from flawline.transforms.crop_request import CropRequest

_MIN_SCORE = 0.05
_MAX_NEGATIVES_PER_IMAGE = 3
_MAX_NEGATIVES_PER_ROUND = 64


def mine_hard_negatives(
    model: Detector,
    split: PreprocessedSplit,
    variant: PreprocessingVariant,
    image_indices: Sequence[int],
    pixel_budget: int,
) -> list[CropRequest]:
    """Return the highest-scoring detections on the good parts at `image_indices`, best first.

    The images are taken in order, up to and including the one that reaches `pixel_budget`.
    """
    pixel_counts = np.cumsum([math.prod(split.sizes[index]) for index in image_indices])
    image_count = 1 + int(np.searchsorted(pixel_counts, pixel_budget))
    negatives = find_hard_negatives(model, split, variant, image_indices[:image_count])
    return [request for _, request in sorted(negatives, reverse=True)[:_MAX_NEGATIVES_PER_ROUND]]


def find_hard_negatives(
    model: Detector,
    split: PreprocessedSplit,
    variant: PreprocessingVariant,
    image_indices: Sequence[int],
) -> list[tuple[float, CropRequest]]:
    """Return the top detections on each good part at `image_indices`, each after its score."""
    tile_boxes = []
    for index in image_indices:
        image_size = split.sizes[index]
        # An input of the full-image pass is not tiled.
        tile_size = split.geometry.input_size if index in split.image_indices else image_size
        tile_boxes.append(compute_tile_boxes(image_size, tile_size))
    # A lazy subset, because each memory-mapped image holds a file descriptor while it is in use.
    images = Subset(cast(Dataset[np.ndarray], split.images[variant]), image_indices)
    results = create_predictor(model, split.geometry).predict_tiles(
        cast(Sequence[np.ndarray], images), tile_boxes, _MIN_SCORE
    )
    negatives = []
    for index, (prediction,) in zip(image_indices, results, strict=True):
        scores = prediction.scores[:_MAX_NEGATIVES_PER_IMAGE].tolist()
        boxes = prediction.boxes[:_MAX_NEGATIVES_PER_IMAGE].tolist()
        negatives += [
            (score, CropRequest(index, box)) for score, box in zip(scores, boxes, strict=True)
        ]
    return negatives
