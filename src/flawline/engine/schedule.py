"""What changes over a training: the learning rate, the EMA decay and the augmentation policy."""

from collections.abc import Sequence

from flawline.config.params import AugmentParams

_MAX_WARMUP_STEPS = 40
_MAX_WARMUP_FRACTION = 0.25  # of the steps
_FINAL_LR_FACTOR = 0.02  # of the linear decay
_STEP_DECAY_FACTOR = 0.1
_EMA_HORIZON_FRACTION = 0.25  # of the steps, over which the moving average extends
_EMA_WARMUP_STEPS = 9


def compute_lr_factor(step: int, total_steps: int, decay_at: Sequence[float]) -> float:
    """Return the factor on the peak learning rate at `step`, which is counted from 0.

    After a linear warmup, the rate drops to a tenth at each fraction of the training in
    `decay_at`. If that is empty, it decays linearly.
    """
    warmup_factor = min(1, (step + 1) / min(_MAX_WARMUP_STEPS, _MAX_WARMUP_FRACTION * total_steps))
    progress = step / total_steps
    if decay_at:
        drop_count = sum(progress >= milestone for milestone in decay_at)
        return warmup_factor * _STEP_DECAY_FACTOR**drop_count
    return warmup_factor * (1 - (1 - _FINAL_LR_FACTOR) * progress)


def compute_ema_decay(step_count: int, total_steps: int) -> float:
    """Return the decay of the weights' moving average after `step_count` steps."""
    final_decay = max(0, 1 - 1 / (_EMA_HORIZON_FRACTION * total_steps))
    return min(step_count / (step_count + _EMA_WARMUP_STEPS), final_decay)


def list_epoch_policies(
    policy: AugmentParams, epoch_count: int, allows_mixing: bool
) -> list[AugmentParams]:
    """Return the policy of each epoch. The final ones, or all, go without Mosaic and CutMix."""
    mixed_count = round(epoch_count * (1 - policy.unmixed_finish)) if allows_mixing else 0
    unmixed_policy = policy.model_copy(update={"mosaic": 0.0, "cutmix": 0.0})
    return [policy] * mixed_count + [unmixed_policy] * (epoch_count - mixed_count)
