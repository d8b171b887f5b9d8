"""The default loss and the distillation loss, on inputs small enough to compute by hand."""

import math

import pytest
import torch
from support.structures import make_target

from flawline.config.train import LossParams
from flawline.engine.batches import pad_targets
from flawline.models.losses.dense import DenseLoss
from flawline.models.losses.distillation import compute_distillation_loss
from flawline.models.outputs import DenseHeadOutput
from flawline.models.priors import Priors


def make_priors(*centers):
    count = len(centers)
    return Priors(torch.tensor(centers), torch.full((count,), 8.0), torch.full((count, 2), 8.0))


def make_single_prior_output(score, box):
    logits = torch.tensor([[[score]]]).logit()
    return DenseHeadOutput(logits, torch.tensor([[box]]), make_priors((2.0, 2.0)))


def test_default_loss_matches_hand_computed_value():
    # The first prior is inside the target box, and predicts a concentric box of half its side.
    output = DenseHeadOutput(
        logits=torch.zeros(1, 2, 1),
        boxes=torch.tensor([[[0.0, 0, 8, 8], [100, 0, 108, 8]]]),
        priors=make_priors((4.0, 4.0), (104.0, 4.0)),
    )
    targets = pad_targets([make_target((-4, -4, 12, 12))])
    losses = DenseLoss(LossParams(), [8]).compute_losses(output, targets)
    assert losses["class_loss"].item() == pytest.approx(2 * math.log(2))
    assert losses["box_loss"].item() == pytest.approx(5 * 0.6 * (1 - 0.25))


def test_distillation_loss_matches_hand_computed_value():
    teacher = make_single_prior_output(0.5, [0.0, 0, 4, 4])
    assert compute_distillation_loss(teacher, teacher, 5).item() == pytest.approx(0, abs=1e-6)
    # A box with the same center and aspect ratio, at an IoU of 1/4.
    student = make_single_prior_output(0.2, [1.0, 1, 3, 3])
    expected = 0.5 * math.log(0.5 / 0.2) + 0.5 * math.log(0.5 / 0.8) + 5 * 0.5 * 0.75
    assert compute_distillation_loss(student, teacher, 5).item() == pytest.approx(expected)
