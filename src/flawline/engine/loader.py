"""The trainer's source of batches. For a GPU, worker processes create them ahead of time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Protocol

import torch
from torch.utils.data import DataLoader

from flawline.config.params import AugmentParams
from flawline.data.preprocessed import PreprocessingVariant
from flawline.engine.batches import BatchDataset, EpochConfig
from flawline.engine.hardware import count_loader_workers
from flawline.structures.batch import Batch
from flawline.transforms.crop_request import CropRequest


class BatchLoader(Protocol):
    """What the trainer needs from a source of batches."""

    def __len__(self) -> int:
        """Return the number of batches in an epoch."""

    def iterate_epoch(
        self,
        epoch: int,
        variants: Sequence[PreprocessingVariant],
        hard_negatives: Sequence[CropRequest],
    ) -> Iterator[Batch]:
        """Yield this rank's part of each batch of `epoch`, which is counted from 1."""


class PrefetchLoader:
    """A BatchLoader whose workers run on into the next epoch, so that it starts without a wait.

    They assume that the variants and the hard negatives stay the same. If those change, the
    prefetched batches are discarded.
    """

    def __init__(
        self, dataset: BatchDataset, policies: Sequence[AugmentParams], device: torch.device
    ) -> None:
        """`policies` has the augmentation policy of each epoch. `device` consumes the batches."""
        self._steps_per_epoch = len(dataset)
        self._policies = policies
        self._pending_steps: list[tuple[EpochConfig, int]] = []
        self._scheduled_epochs: list[EpochConfig] = []
        worker_count = count_loader_workers(device)
        self._data_loader = DataLoader(
            dataset,
            batch_size=None,
            sampler=self._pending_steps,
            num_workers=worker_count,
            persistent_workers=worker_count > 0,  # their start can take as long as a GPU's epoch
            prefetch_factor=1 if worker_count else None,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # the global generator is reserved for the model
        )

    def __len__(self) -> int:
        return self._steps_per_epoch

    def iterate_epoch(
        self,
        epoch: int,
        variants: Sequence[PreprocessingVariant],
        hard_negatives: Sequence[CropRequest],
    ) -> Iterator[Batch]:
        """Yield the batches of `epoch`, which is counted from 1."""
        configs = [
            EpochConfig(later_epoch, list(variants), list(hard_negatives), policy)
            for later_epoch, policy in enumerate(self._policies[epoch - 1 :], epoch)
        ]
        if configs != self._scheduled_epochs:
            steps = range(self._steps_per_epoch)
            self._pending_steps[:] = [(config, step) for config in configs for step in steps]
            self._iterator = iter(self._data_loader)
        self._scheduled_epochs = []  # an interrupted epoch leaves the iterator out of step
        yield from islice(self._iterator, self._steps_per_epoch)
        self._scheduled_epochs = configs[1:]
