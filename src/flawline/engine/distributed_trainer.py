"""A trainer on each rank, driven by rank 0.

Only rank 0 runs the stage: it validates, logs and saves. It broadcasts the calls that its trainers
get, and the other ranks repeat them. In a single process, the broadcasts do nothing.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.engine.batches import BatchDataset
from flawline.engine.distributed import broadcast_object, get_rank
from flawline.engine.hardware import select_device
from flawline.engine.loader import PrefetchLoader
from flawline.engine.schedule import list_epoch_policies
from flawline.engine.trainer import Trainer
from flawline.models.detector import Detector
from flawline.transforms.crop_request import CropRequest
from flawline.utils.distributed import get_world_size
from flawline.utils.errors import FlawlineError


def create_trainer(
    model: Detector,
    split: PreprocessedSplit,
    policy: AugmentParams,
    params: TrainParams,
    teacher: Detector | None = None,
) -> Trainer:
    """Return a trainer of `model` with a loader of `split`, and create the other ranks' too."""
    world_size = get_world_size()
    divisor = world_size * params.pieces
    if params.batch_size % divisor:
        raise FlawlineError(
            f"train.batch_size is {params.batch_size}, which {world_size} processes cannot split "
            f"evenly. Set it to a multiple of {divisor}."
        )
    _broadcast_call(create_trainer.__name__, model.cpu(), split, policy, params, teacher)
    device = select_device(params.device)
    rows = slice(get_rank(), None, world_size)
    dataset = BatchDataset(split, params.batch_size, params.seed, rows)
    # A classifier needs one class per example, which a mix of images does not have.
    allows_mixing = not model.spec.classification_only
    policies = list_epoch_policies(policy, params.epochs, allows_mixing)
    loader = PrefetchLoader(dataset, policies, device)
    return _BroadcastingTrainer(model, loader, params, device, teacher)


def run_worker_loop() -> None:
    """On a rank above 0, repeat the calls that rank 0 broadcasts until it calls `stop_workers`."""
    trainer = None
    while call := broadcast_object():
        function_name, arguments = call
        with suppress(FlawlineError):  # rank 0 gets the same error, and reports it
            if function_name == create_trainer.__name__:
                trainer = create_trainer(*arguments)
            else:
                getattr(trainer, function_name)(*arguments)


def stop_workers() -> None:
    """On rank 0, end `run_worker_loop` on the other ranks."""
    broadcast_object(None)


class _BroadcastingTrainer(Trainer):
    """A trainer that, on rank 0, broadcasts each call that changes its state."""

    def run_epoch(
        self,
        epoch: int,
        variants: Sequence[PreprocessingVariant],
        hard_negatives: Sequence[CropRequest],
        on_step: Callable[[], None] = lambda: None,
    ) -> dict[str, float]:
        _broadcast_call(self.run_epoch.__name__, epoch, variants, hard_negatives)
        return super().run_epoch(epoch, variants, hard_negatives, on_step)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        _broadcast_call(self.load_state_dict.__name__, state)
        super().load_state_dict(state)


def _broadcast_call(function_name: str, *arguments: Any) -> None:
    if get_rank() == 0:
        broadcast_object((function_name, arguments))
