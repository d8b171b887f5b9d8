import pytest

from flawline.config.params import AugmentParams
from flawline.engine.schedule import compute_lr_factor, list_epoch_policies


def test_learning_rate_drops_to_tenth_at_each_milestone():
    factors = [compute_lr_factor(step, 1000, [0.8, 0.9]) for step in (799, 800, 900)]
    assert factors == pytest.approx([1, 0.1, 0.01])


def test_learning_rate_warms_up_and_decays_linearly_without_milestones():
    factors = [compute_lr_factor(step, 1000, []) for step in (0, 500, 1000)]
    assert factors == pytest.approx([1 / 40, 0.51, 0.02])


@pytest.mark.parametrize(("allows_mixing", "mixed_count"), [(True, 8), (False, 0)])
def test_final_epochs_have_no_mixing(allows_mixing, mixed_count):
    policy = AugmentParams(mosaic=0.5, cutmix=0.25, unmixed_finish=0.2)
    policies = list_epoch_policies(policy, 10, allows_mixing)
    expected = [(0.5, 0.25)] * mixed_count + [(0, 0)] * (10 - mixed_count)
    assert [(policy.mosaic, policy.cutmix) for policy in policies] == expected
