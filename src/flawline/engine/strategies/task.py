"""The input of a fit strategy."""

from collections.abc import Callable
from dataclasses import dataclass

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessedSplit
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.training_state import EpochMetrics
from flawline.models.detector import Detector

EpochCallback = Callable[[list[EpochMetrics]], None]


@dataclass(frozen=True)
class FitTask:
    """The arguments of `fit_model`, which describes them."""

    model: Detector
    train_split: PreprocessedSplit
    val_split: PreprocessedSplit
    policy: AugmentParams
    params: TrainParams
    checkpoint: Checkpoint
    on_epoch: EpochCallback
    teacher: Detector | None
