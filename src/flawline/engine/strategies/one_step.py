"""The strategy for a head that is fitted in one step, without gradients or checkpoints."""

import time

import numpy as np

from flawline.config.params import FLIPS_ONLY
from flawline.data.preprocessed import PreprocessingVariant
from flawline.engine.strategies.task import FitTask
from flawline.engine.training_state import TrainingState
from flawline.engine.validation import ValidationMetrics, validate_model
from flawline.transforms.augment import Augmenter
from flawline.transforms.sampler import Sampler
from flawline.utils import console

_MAX_SAMPLE_COUNT = 2000


def fit_in_one_step(task: FitTask) -> TrainingState:
    """Fit the head on each preprocessing variant to select one, and then on that one."""
    start_time = time.perf_counter()
    state = TrainingState(list(task.train_split.images))
    if not state.is_variant_selected:
        state.select_variant(
            {variant: _fit_and_validate(task, variant) for variant in state.variants}
        )
    val_metrics = _fit_and_validate(task, state.variant)
    metrics = state.record_validation(task.model, {"epoch": 1}, val_metrics)
    state.history.append(metrics | {"seconds": time.perf_counter() - start_time})
    console.stdout.print(f"Fitted in one step. Validation mAP50 is {val_metrics.map50:.3f}.")
    return state


def _fit_and_validate(task: FitTask, variant: PreprocessingVariant) -> ValidationMetrics:
    model, split = task.model, task.train_split
    rng = np.random.default_rng(task.params.seed)
    requests = Sampler(split).draw_requests(rng)[:_MAX_SAMPLE_COUNT]
    augmenter = Augmenter(split, variant, FLIPS_ONLY, requests)
    samples = (augmenter.create_sample(request, rng) for request in requests)
    model.head.fit(model.extract_features, samples, len(requests), split.targets, rng)
    return validate_model(model.eval(), task.val_split, variant)
