import math

import pytest
import torch

from flawline.models.losses.box_losses import (
    IOU_LOSSES,
    compute_bounded_iou_loss,
    compute_kl_loss,
    compute_squared_loss,
)

# The intersection is 4, the union 20 and the enclosing box 6 x 4. The centres differ by (2, 1).
BOX = torch.tensor([[0.0, 0, 4, 4]])
TARGET_BOX = torch.tensor([[2.0, 0, 6, 2]])


def test_iou_losses_match_hand_computed_values():
    distance_penalty = (2**2 + 1**2) / (6**2 + 4**2)
    aspect_penalty = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    expected = {
        "iou": 0.8,
        "giou": 0.8 + 4 / 24,
        "diou": 0.8 + distance_penalty,
        "ciou": 0.8 + distance_penalty + aspect_penalty**2 / (0.8 + aspect_penalty),
    }
    actual = {name: loss(BOX, TARGET_BOX).item() for name, loss in IOU_LOSSES.items()}
    assert actual == pytest.approx(expected)


def test_squared_loss_matches_hand_computed_value():
    loss = compute_squared_loss(BOX, TARGET_BOX, torch.tensor([2.0]))
    assert loss.item() == pytest.approx((1 + 0.25 + math.log(2) ** 2) / 2)


def test_kl_loss_is_quadratic_then_linear_and_minimal_at_the_true_variance():
    losses = compute_kl_loss(torch.tensor([0.5, -3.0]), torch.tensor([2.0, 2.0]))
    assert losses.tolist() == pytest.approx([0.125 / math.e**2 + 1, 2.5 / math.e**2 + 1])
    log_variances = torch.linspace(-7, 0, 701)
    optimum = log_variances[compute_kl_loss(torch.tensor(0.2), log_variances).argmin()]
    assert optimum.exp().item() == pytest.approx(0.2**2, rel=0.01)


def test_bounded_iou_loss_matches_hand_computed_value():
    loss = compute_bounded_iou_loss(torch.tensor([[20.0, 9]]), torch.tensor([[10.0, 10]]))
    assert loss.item() == pytest.approx((0.5 - 0.1) + 0.1**2 / 0.4)
