"""Gradient descent on one model, an epoch at a time."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from timm.utils.model_ema import ModelEmaV3
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessingVariant
from flawline.engine.distributed import wrap_data_parallel
from flawline.engine.hardware import retain_freed_memory
from flawline.engine.loader import BatchLoader
from flawline.engine.optimizers import create_optimizers, freeze_backbone
from flawline.engine.precision import autocast_context, select_training_dtype
from flawline.engine.schedule import compute_ema_decay, compute_lr_factor
from flawline.engine.sync_batch_norm import synchronize_batch_norm
from flawline.models.detector import Detector
from flawline.models.model_with_loss import ModelWithLoss
from flawline.structures.batch import Batch
from flawline.transforms.crop_request import CropRequest
from flawline.utils.distributed import all_reduce_mean
from flawline.utils.errors import FlawlineError

LOSS_SUFFIX = "_loss"  # the terms with this suffix are minimized, and the others are only logged

_MAX_GRADIENT_NORM = 10.0


class Trainer:
    """Trains a model in place on the batches of a loader, and keeps a moving average of it.

    Attributes:
        model: The model, which is moved to `device`.
        device: This rank's device.
        total_steps: The number of optimizer steps in all epochs.
        step_count: The number of those that are done.
    """

    def __init__(
        self,
        model: Detector,
        loader: BatchLoader,
        params: TrainParams,
        device: torch.device,
        teacher: Detector | None = None,
    ) -> None:
        """With a `teacher`, the loss includes the distillation of its outputs."""
        retain_freed_memory()
        self.model = model
        self.device = device
        self.total_steps = params.epochs * len(loader)
        self.step_count = 0
        self._loader = loader
        self._params = params
        self._model_with_loss = ModelWithLoss(model, params.loss, teacher)
        self._model_with_loss.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._ema = ModelEmaV3(model)

        freeze_backbone(model, params)
        self._optimizers = create_optimizers(model, params)
        lr_factor = partial(
            compute_lr_factor, total_steps=self.total_steps, decay_at=params.decay_at
        )
        self._schedulers = [LambdaLR(optimizer, lr_factor) for optimizer in self._optimizers]
        self._batch_norm_scales = [
            layer.weight
            for layer in model.modules()
            if isinstance(layer, nn.BatchNorm2d) and layer.weight.requires_grad
        ]
        self._dtype = select_training_dtype(device, params.mixed_precision)
        self._scaler = torch.amp.GradScaler(enabled=self._dtype == torch.float16)
        if self._scaler.is_enabled():
            # The scaler skips the first updates until its scale fits, which a scheduler warns of.
            warnings.filterwarnings("ignore", r"Detected call of `lr_scheduler\.step\(\)` before")

        self._replica, self._batch_norm_context = synchronize_batch_norm(
            self._model_with_loss, device
        )
        self._parallel_replica = wrap_data_parallel(self._replica)

    @property
    def ema_model(self) -> Detector:
        """The exponential moving average of the model, which is what gets validated and saved."""
        return self._ema.module

    @property
    def learning_rate(self) -> float:
        """The learning rate of the next step."""
        return float(self._schedulers[0].get_last_lr()[0])

    def run_epoch(
        self,
        epoch: int,
        variants: Sequence[PreprocessingVariant],
        hard_negatives: Sequence[CropRequest],
        on_step: Callable[[], None] = lambda: None,
    ) -> dict[str, float]:
        """Train `epoch`, which is counted from 1, and call `on_step` after each step.

        Returns the mean of each of the loss's terms, and `waiting_share`: the fraction of the
        epoch's time that was spent waiting for the loader.
        """
        torch.manual_seed(self._params.seed + epoch)  # for dropout and an R-CNN's RoI sampling
        self._replica.model.train()
        totals: Counter[str] = Counter()
        compute_seconds = 0.0
        epoch_start = time.perf_counter()
        for batch in self._loader.iterate_epoch(epoch, variants, hard_negatives):
            step_start = time.perf_counter()
            totals.update(self._run_step(batch))
            on_step()
            compute_seconds += time.perf_counter() - step_start
        waiting_fraction = 1 - compute_seconds / (time.perf_counter() - epoch_start)
        means = {name: total / len(self._loader) for name, total in totals.items()}
        return means | {"waiting_share": waiting_fraction}

    def _run_step(self, batch: Batch) -> dict[str, float]:
        """Run one optimizer step, and return each term's mean over micro-batches and ranks."""
        accumulation_steps = self._params.pieces
        self.model.zero_grad()
        term_values = []
        for micro_batch in batch.to(self.device).chunk(accumulation_steps):
            with autocast_context(self._dtype, self.device), self._batch_norm_context():
                terms = self._parallel_replica(micro_batch)
            loss = torch.stack([terms[name] for name in terms if name.endswith(LOSS_SUFFIX)]).sum()
            self._scaler.scale(loss / accumulation_steps).backward()
            term_values.append(torch.stack(list(terms.values())).detach())
        means = all_reduce_mean(torch.stack(term_values).mean(0)).tolist()
        if not math.isfinite(sum(means)):
            raise FlawlineError(
                f"The loss is {sum(means)} at step {self.step_count + 1}: training has diverged. "
                f"Lower train.learning_rate, which is {self._params.learning_rate:g}."
            )
        self._update_weights()
        self.step_count += 1
        self._ema.decay = compute_ema_decay(self.step_count, self.total_steps)
        self._ema.update(self.model)
        return dict(zip(terms, means, strict=True))

    def _update_weights(self) -> None:
        """Apply the accumulated gradients and the L1 penalty on the batch-norm scales."""
        sparsity = self._params.sparsity
        # With Muon, the penalty is a proximal step, which is decoupled as the weight decay is.
        is_penalty_decoupled = self._params.optimizer == "muon"
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        if sparsity and not is_penalty_decoupled:
            for scale in self._batch_norm_scales:
                if scale.grad is not None:
                    scale.grad.add_(scale.detach().sign(), alpha=sparsity)
        for optimizer in self._optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()
        if sparsity and is_penalty_decoupled:
            threshold = self.learning_rate * sparsity
            with torch.no_grad():
                for scale in self._batch_norm_scales:
                    scale.copy_(nn.functional.softshrink(scale, threshold))
        for scheduler in self._schedulers:
            scheduler.step()

    def state_dict(self) -> dict[str, Any]:
        """Return everything that a resumed training needs from this trainer."""
        return {
            "step_count": self.step_count,
            "components": [component.state_dict() for component in self._list_components()],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the `state` of a trainer that was created with the same arguments."""
        self.step_count = state["step_count"]
        components = self._list_components()
        for component, component_state in zip(components, state["components"], strict=True):
            component.load_state_dict(component_state)

    def _list_components(self) -> list[Any]:
        return [
            self._model_with_loss,
            self._ema,
            self._scaler,
            *self._optimizers,
            *self._schedulers,
        ]
