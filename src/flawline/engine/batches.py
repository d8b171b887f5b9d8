"""Augmented batches. Each depends only on the seed, its epoch and its step, so runs can resume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import Dataset

from flawline.config.params import AugmentParams
from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.imaging.preprocess import convert_to_batch
from flawline.structures.batch import Batch, TargetBatch
from flawline.structures.geometry import Size, get_image_size, round_to_divisor
from flawline.structures.polygons import MASK_STRIDE
from flawline.structures.sample import Sample
from flawline.structures.target import Target
from flawline.transforms.augment import Augmenter
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.geometric import resize_sample
from flawline.transforms.masks import rasterize_target
from flawline.transforms.sampler import Sampler

_ALL_ROWS = slice(None)


@dataclass(frozen=True)
class EpochConfig:
    """Everything that changes between epochs. The loader's workers receive it with each step.

    Attributes:
        epoch: The epoch's number, from 1.
        variants: The preprocessing variants, of which each example takes one at random.
        hard_negatives: The false positives that have been mined so far.
        policy: The augmentation policy.
    """

    epoch: int
    variants: Sequence[PreprocessingVariant]
    hard_negatives: Sequence[CropRequest]
    policy: AugmentParams


class BatchDataset(Dataset[Batch]):
    """The training batches of a split, indexed by an epoch's config and a step within it."""

    def __init__(
        self, split: PreprocessedSplit, batch_size: int, seed: int, rows: slice = _ALL_ROWS
    ) -> None:
        """`rows` selects the examples of each batch that this process trains on."""
        self._split = split
        self._batch_size = batch_size
        self._seed = seed
        self._rows = rows
        self._sampler = Sampler(split)
        self._cached_requests: dict[int, list[CropRequest]] = {}

    def __len__(self) -> int:
        """Return the number of steps in an epoch."""
        return math.ceil(len(self._sampler) / self._batch_size)

    def __getitem__(self, index: tuple[EpochConfig, int]) -> Batch:
        config, step = index
        requests = self._get_requests(config)
        augmenters = [
            Augmenter(self._split, variant, config.policy, requests) for variant in config.variants
        ]
        step_seed = [self._seed, config.epoch, step + 1]
        samples = []
        for row in range(self._batch_size)[self._rows]:
            rng = np.random.default_rng([*step_seed, row])
            augmenter = augmenters[int(rng.integers(len(augmenters)))]
            # The last batch wraps around, because a small one would distort batch norm.
            request = requests[(step * self._batch_size + row) % len(requests)]
            samples.append(augmenter.create_sample(request, rng))
        if config.policy.multi_scale:
            # No row has this seed, and all ranks draw the same size from it.
            rng = np.random.default_rng([*step_seed, self._batch_size])
            scale = 1 + rng.uniform(-1, 1) * config.policy.multi_scale
            size = round_to_divisor(scale * np.array(get_image_size(samples[0].image)))
            samples = [resize_sample(sample, size) for sample in samples]
        return _collate_samples(samples)

    def _get_requests(self, config: EpochConfig) -> list[CropRequest]:
        """Return the examples of the epoch. Only those of the latest epoch are cached."""
        if config.epoch not in self._cached_requests:
            rng = np.random.default_rng([self._seed, config.epoch])
            requests = self._sampler.draw_requests(rng, config.hard_negatives)
            self._cached_requests = {config.epoch: requests}
        return self._cached_requests[config.epoch]


def pad_targets(targets: Sequence[Target], image_size: Size = (0, 0)) -> TargetBatch:
    """Return `targets` as tensors, padded to the largest box count among them, or to 1.

    The masks are those of images of `image_size`, so they are empty by default.
    """
    max_box_count = max(1, *(len(target.labels) for target in targets))
    boxes = np.zeros((len(targets), max_box_count, 4), np.float32)
    labels = np.full((len(targets), max_box_count), -1)
    for row, target in enumerate(targets):
        boxes[row, : len(target.labels)] = target.boxes
        labels[row, : len(target.labels)] = target.labels
    masks = np.stack([rasterize_target(target, image_size, MASK_STRIDE) for target in targets])
    return TargetBatch(*map(torch.from_numpy, (boxes, labels, masks)))


def _collate_samples(samples: Sequence[Sample]) -> Batch:
    images = convert_to_batch(np.stack([sample.image for sample in samples]))
    targets = pad_targets([sample.target for sample in samples], get_image_size(samples[0].image))
    return Batch(torch.from_numpy(images), targets)
