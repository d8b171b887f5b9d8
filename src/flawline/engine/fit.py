"""The entry point of training, which selects the fit strategy for a model."""

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessedSplit
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.strategies.anomaly import fit_anomaly_only
from flawline.engine.strategies.gradient_descent import fit_by_gradient_descent
from flawline.engine.strategies.one_step import fit_in_one_step
from flawline.engine.strategies.task import EpochCallback, FitTask
from flawline.engine.training_state import TrainingState
from flawline.models.detector import Detector


def fit_model(
    model: Detector,
    train_split: PreprocessedSplit,
    val_split: PreprocessedSplit,
    policy: AugmentParams,
    params: TrainParams,
    checkpoint: Checkpoint,
    on_epoch: EpochCallback = lambda history: None,
    teacher: Detector | None = None,
) -> TrainingState:
    """Fit `model` in place, and return the final state of the training.

    Args:
        model: The model. It is left on the CPU, in eval mode, with its best epoch's EMA weights.
        train_split: The training images, in one preprocessing variant or in both.
        val_split: The images that select the variant and the best epoch.
        policy: The augmentation policy.
        params: The train section.
        checkpoint: The file that is written after each epoch, and resumed from if it matches.
        on_epoch: Called with the history after each epoch.
        teacher: A model to distill from.

    A model without gradient descent uses no `policy`, `checkpoint`, `on_epoch` or `teacher`.
    """
    capabilities = model.spec.capabilities
    if not capabilities.predicts_boxes:
        strategy = fit_anomaly_only
    elif capabilities.fits_in_one_step:
        strategy = fit_in_one_step
    else:
        strategy = fit_by_gradient_descent
    return strategy(
        FitTask(model, train_split, val_split, policy, params, checkpoint, on_epoch, teacher)
    )
