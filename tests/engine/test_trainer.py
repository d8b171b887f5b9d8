import pytest
import torch
from support.models import make_tiny_detector
from support.structures import make_target

from flawline.config.train import TrainParams
from flawline.engine.batches import pad_targets
from flawline.engine.trainer import Trainer
from flawline.structures.batch import Batch


class SingleBatchLoader:
    """A BatchLoader whose every epoch is one random batch."""

    def __len__(self):
        return 1

    def iterate_epoch(self, epoch, variants, hard_negatives):
        images = torch.randint(255, (2, 64, 64, 1), dtype=torch.uint8)
        yield Batch(images, pad_targets([make_target((8, 8, 40, 40)), make_target()]))


def create_trainer():
    params = TrainParams(epochs=8, learning_rate=0.01, decay_at=[0.5, 0.75])
    return Trainer(make_tiny_detector(), SingleBatchLoader(), params, torch.device("cpu"))


def test_learning_rate_follows_schedule_across_resuming():
    trainer = create_trainer()
    learning_rates = []
    for epoch in range(1, 9):
        if epoch == 6:
            state = trainer.state_dict()
            trainer = create_trainer()
            trainer.load_state_dict(state)
        learning_rates.append(trainer.learning_rate)
        trainer.run_epoch(epoch, ["plain"], [])
    assert trainer.step_count == trainer.total_steps == 8
    assert learning_rates == pytest.approx([5e-3, 1e-2, 1e-2, 1e-2, 1e-3, 1e-3, 1e-4, 1e-4])
