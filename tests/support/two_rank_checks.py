"""A script that compares training on two ranks with training in one process.

Each rank runs it, with the variables of `join_process_group` and a directory as its argument.
"""

import os
import sys
from pathlib import Path

import pytest
import torch
from support.models import make_tiny_detector
from support.splits import make_squares_split
from support.structures import make_target
from support.training import train_tiny_detector

from flawline import FlawlineError
from flawline.config.train import LossParams
from flawline.engine.batches import pad_targets
from flawline.engine.distributed import get_rank, join_process_group, wrap_data_parallel
from flawline.engine.distributed_trainer import run_worker_loop, stop_workers
from flawline.engine.sync_batch_norm import synchronize_batch_norm
from flawline.models.model_with_loss import ModelWithLoss
from flawline.structures.batch import Batch, TargetBatch

# At this learning rate, rounding differences stay small enough to compare the losses.
TRAIN_OVERRIDES = {"epochs": 3, "learning_rate": 2e-4, "mixed_precision": False}


def compute_gradients_and_buffers(rows):
    """Return the model's gradients and buffers after a pass over `rows` of a batch of four."""
    model = make_tiny_detector()
    images = torch.randint(255, (4, 64, 64, 1), dtype=torch.uint8)
    three_boxes = make_target((0, 0, 20, 20), (30, 30, 60, 50), (5, 40, 25, 60))
    targets = pad_targets([three_boxes, make_target(), three_boxes, make_target((8, 8, 40, 40))])
    batch = Batch(images[rows], TargetBatch(*(tensor[rows] for tensor in targets)))
    module, batch_norm_context = synchronize_batch_norm(
        ModelWithLoss(model, LossParams()), torch.device("cpu")
    )
    parallel_module = wrap_data_parallel(module)
    with batch_norm_context():
        terms = parallel_module(batch)
    sum(terms.values()).backward()
    return [parameter.grad for parameter in model.parameters()], list(model.buffers())


def train_and_list_losses(directory, **options):
    """Return the class loss and the box loss of every epoch, in one list."""
    _, state = train_tiny_detector(directory, make_squares_split(), **TRAIN_OVERRIDES | options)
    return [metrics[name] for metrics in state.history for name in ("class_loss", "box_loss")]


def interrupt_training(history):
    raise InterruptedError


def check_training(directory, expected_losses):
    """On rank 0, train an epoch, resume from its checkpoint, and compare the losses."""
    with pytest.raises(FlawlineError, match=r"train\.batch_size is 7, which 2 processes cannot"):
        train_and_list_losses(directory, batch_size=7)
    with pytest.raises(InterruptedError):
        train_and_list_losses(directory, on_epoch=interrupt_training)
    losses = train_and_list_losses(directory)
    assert losses == pytest.approx(expected_losses, rel=2e-3), (losses, expected_losses)


def main(directory):
    expected_step = compute_gradients_and_buffers(slice(None))
    is_main_rank = os.environ["RANK"] == "0"
    expected_losses = train_and_list_losses(directory / "single_process") if is_main_rank else []
    with join_process_group():
        actual_step = compute_gradients_and_buffers(slice(get_rank(), None, 2))
        torch.testing.assert_close(actual_step, expected_step, rtol=1e-3, atol=1e-4)
        print("The gradients match.")
        if not is_main_rank:
            run_worker_loop()
            return
        check_training(directory / "two_ranks", expected_losses)
        stop_workers()
        print("The losses match.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
