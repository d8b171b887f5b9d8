"""Short trainings of the tiny detector."""

import torch
from support.models import make_tiny_detector

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.fit import fit_model


def train_tiny_detector(
    directory,
    split,
    *,
    model=None,
    val_split=None,
    fingerprint="run",
    on_epoch=lambda history: None,
    teacher=None,
    **overrides,
):
    """Return a model that was trained on `split`, and its TrainingState.

    The checkpoint is written into `directory`. `overrides` are fields of TrainParams.
    """
    model = model or make_tiny_detector()
    params = TrainParams(**{"epochs": 4, "batch_size": 4, "device": "cpu"} | overrides)
    checkpoint = Checkpoint(directory / "checkpoint.pt", fingerprint)
    state = fit_model(
        model, split, val_split or split, AugmentParams(), params, checkpoint, on_epoch, teacher
    )
    return model, state


def have_equal_weights(first_model, second_model):
    """Return whether the two models' parameters and buffers are identical."""
    pairs = zip(first_model.state_dict().values(), second_model.state_dict().values(), strict=True)
    return all(torch.equal(first, second) for first, second in pairs)
