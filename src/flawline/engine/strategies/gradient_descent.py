"""The strategy for a network: epochs, variant selection, mining, validation and resuming."""

import math
import time

import numpy as np

from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessedSplit
from flawline.engine.batches import BatchDataset
from flawline.engine.distributed_trainer import create_trainer
from flawline.engine.mining import mine_hard_negatives
from flawline.engine.strategies.task import FitTask
from flawline.engine.trainer import LOSS_SUFFIX, Trainer
from flawline.engine.training_state import EpochMetrics, TrainingState
from flawline.engine.validation import validate_model
from flawline.transforms.sampler import Sampler
from flawline.utils import console
from flawline.utils.distributed import get_world_size

_MAX_VALIDATION_COUNT = 12
_MAX_VALIDATION_PIXEL_RATIO = 0.5  # pixels of all validations, to those of all epochs
_VARIANT_SELECTION_FRACTION = 0.25  # of the epochs, during which all variants are trained on
_MINING_FRACTIONS = (0.3, 0.45, 0.6, 0.75)  # of the epochs, after which mining runs
_MINING_PIXEL_RATIO = 4  # pixels of one round of mining, to those of one epoch


def fit_by_gradient_descent(task: FitTask) -> TrainingState:
    """Train for all epochs, or resume from the checkpoint, and load the best epoch's weights."""
    train_split, val_split = task.train_split, task.val_split
    params = _apply_max_steps(task.params, train_split)
    trainer = create_trainer(task.model, train_split, task.policy, params, task.teacher)
    console.stdout.print(f"Training on {get_world_size()} x {trainer.device.type}.")
    state = _restore_state(task, trainer)

    sampler = Sampler(train_split)
    epoch_pixel_count = len(sampler) * math.prod(train_split.geometry.sample_size)
    validation_interval = _compute_validation_interval(params.epochs, epoch_pixel_count, val_split)
    mining_epochs = {int(fraction * params.epochs) for fraction in _MINING_FRACTIONS}
    selection_epoch = _VARIANT_SELECTION_FRACTION * params.epochs
    ema_model = trainer.ema_model

    with console.create_progress_bar() as progress:
        bar = progress.add_task("Training", total=trainer.total_steps, completed=trainer.step_count)
        for epoch in range(len(state.history) + 1, params.epochs + 1):
            start_time = time.perf_counter()
            train_metrics = trainer.run_epoch(
                epoch, state.variants, state.hard_negatives, lambda: progress.advance(bar)
            )
            metrics = {"epoch": epoch, **train_metrics}
            if not state.is_variant_selected and epoch >= selection_epoch:
                # The model has trained on all variants, so comparing them needs no other training.
                variant_metrics = {
                    variant: validate_model(ema_model, val_split, variant)
                    for variant in state.variants
                }
                state.select_variant(variant_metrics)
            if epoch in mining_epochs:
                # Good parts only: a detection beside a labelled defect may be an unlabelled one.
                rng = np.random.default_rng([params.seed, epoch])
                state.hard_negatives += mine_hard_negatives(
                    ema_model,
                    train_split,
                    state.variant,
                    image_indices=rng.permutation(sampler.good_indices).tolist(),
                    pixel_budget=_MINING_PIXEL_RATIO * epoch_pixel_count,
                )
            if (params.epochs - epoch) % validation_interval == 0:
                val_metrics = validate_model(ema_model, val_split, state.variant)
                metrics = state.record_validation(ema_model, metrics, val_metrics)
                console.stdout.print(_format_epoch(metrics, params.epochs, val_split))
            earlier_seconds = state.history[-1]["seconds"] if state.history else 0
            seconds = earlier_seconds + time.perf_counter() - start_time
            state.history.append(metrics | {"seconds": seconds})
            task.checkpoint.save_state({"trainer": trainer.state_dict(), "state": state.to_dict()})
            task.on_epoch(state.history)
    task.model.cpu().eval().load_state_dict(state.best_weights)
    return state


def _apply_max_steps(params: TrainParams, split: PreprocessedSplit) -> TrainParams:
    """Return `params` with no more epochs than it takes to reach `params.max_steps`."""
    if not params.max_steps:
        return params
    steps_per_epoch = len(BatchDataset(split, params.batch_size, params.seed))
    epoch_count = min(params.epochs, math.ceil(params.max_steps / steps_per_epoch))
    return params.model_copy(update={"epochs": epoch_count})


def _restore_state(task: FitTask, trainer: Trainer) -> TrainingState:
    """Load the checkpoint into `trainer` and return its state, or return the initial state."""
    saved = task.checkpoint.load_state()
    if not saved:
        return TrainingState(list(task.train_split.images))
    trainer.load_state_dict(saved["trainer"])
    state = TrainingState.from_dict(saved["state"])
    console.stdout.print(f"Resuming after epoch {len(state.history)}.")
    return state


def _compute_validation_interval(
    epoch_count: int, epoch_pixel_count: int, val_split: PreprocessedSplit
) -> int:
    """Return the number of epochs between two validations."""
    pixel_budget = _MAX_VALIDATION_PIXEL_RATIO * epoch_count * epoch_pixel_count
    val_pixel_count = sum(map(math.prod, val_split.sizes))
    validation_count = min(_MAX_VALIDATION_COUNT, math.ceil(pixel_budget / val_pixel_count))
    return math.ceil(epoch_count / validation_count)


def _format_epoch(metrics: EpochMetrics, epoch_count: int, val_split: PreprocessedSplit) -> str:
    """Return the epoch's line for the terminal, with the metrics that `val_split` defines."""
    loss = sum(value for name, value in metrics.items() if name.endswith(LOSS_SUFFIX))
    line = f"Epoch {metrics['epoch']:>{len(str(epoch_count))}}/{epoch_count}  loss {loss:.3f}"
    if val_split.has_boxes:
        line += f"  validation mAP50 {metrics['val_map50']:.3f}"
        line += f"  mAP50-95 {metrics['val_map50_95']:.3f}"
    if "val_image_ap" in metrics:
        line += f"  image AP {metrics['val_image_ap']:.3f}"
    return line
