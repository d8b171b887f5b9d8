"""The dense heads' loss with YOLO's assigner, against hand-computed values."""

import math

import pytest
import torch
from support.models import make_priors
from support.structures import make_target

from flawline.config.train import LossParams
from flawline.engine.batches import pad_targets
from flawline.models.losses.assigners import assign_by_anchor_shape
from flawline.models.losses.dense import DenseLoss, LevelBalancer
from flawline.models.outputs import DenseHeadOutput

LN2 = math.log(2)


def make_zero_logit_output(shapes):
    """Return the output for a 32 x 32 image in which each box is its prior, and each logit 0."""
    priors = make_priors(shapes, 32)
    logits = torch.zeros(1, len(priors.strides), 1)
    return DenseHeadOutput(logits, priors.boxes[None], priors, objectness_logits=logits)


@pytest.mark.parametrize(
    ("box", "multi_anchor", "expected_sides"),
    [
        ((13, 5, 23, 15), True, [8, 12]),  # shape IoUs of 0.16, 0.64, 0.69 and 0.11
        ((13, 5, 23, 15), False, [12]),
        ((17, 9, 18, 10), True, [4]),  # every shape IoU is below the threshold
    ],
)
def test_anchors_are_assigned_by_shape_in_the_cell_of_the_box_center(
    box, multi_anchor, expected_sides
):
    output = make_zero_logit_output({8: [(4, 4), (8, 8)], 16: [(12, 12), (30, 30)]})
    assignment = assign_by_anchor_shape(output, pad_targets([make_target(box)]), multi_anchor)
    assert output.priors.sizes[assignment.prior_indices, 0].tolist() == expected_sides
    center_by_side = {4: [20, 12], 8: [20, 12], 12: [24, 8]}
    expected_centers = [center_by_side[side] for side in expected_sides]
    assert output.priors.centers[assignment.prior_indices].tolist() == expected_centers


def test_a_negative_whose_box_has_a_high_iou_is_ignored():
    output = make_zero_logit_output({16: [(16, 16)]})
    targets = pad_targets([make_target((0, 0, 16, 16))])
    output.boxes[0, 1] = torch.tensor([0, 0, 16, 12])  # IoU 0.75
    output.boxes[0, 2] = torch.tensor([0, 0, 16, 11])  # IoU 0.69
    assignment = assign_by_anchor_shape(output, targets, multi_anchor=True)
    assert assignment.ignore_mask.tolist() == [[False, True, False, False]]
    params = LossParams(assigner="best_anchor", class_weight=0.5)
    losses = DenseLoss(params, [16]).compute_losses(output, targets)
    assert {name: value.item() for name, value in losses.items()} == pytest.approx(
        {"objectness_loss": 3 * LN2, "class_loss": LN2 / 2, "box_loss": 0}, abs=1e-6
    )


@pytest.mark.parametrize(("presence", "beta"), [("focal", 1), ("multiscale_focal", 4)])
def test_focal_losses_match_hand_computed_values(presence, beta):
    # One positive among the 16 cells at stride 8, and one among the 4 cells at stride 16.
    output = make_zero_logit_output({8: [(8, 8)], 16: [(16, 16)], 32: [(32, 32)]})
    targets = pad_targets([make_target((0, 0, 8, 8), (16, 16, 32, 32))])
    loss = DenseLoss(LossParams(assigner="best_anchor", presence=presence), [8, 16, 32])
    terms = loss.compute_losses(output, targets)
    positive_loss = 0.6 * 0.5**2 * LN2
    negative_loss = 0.4 * 0.5**2 * LN2
    expected = ((beta + 1) * positive_loss + 19 * negative_loss) / 2
    assert terms["objectness_loss"].item() == pytest.approx(expected)
    if presence == "multiscale_focal":
        assert [terms[f"positives_stride_{stride}"] for stride in (8, 16, 32)] == [1, 1, 0]
        assert [terms[f"negatives_stride_{stride}"] for stride in (8, 16, 32)] == [15, 3, 1]


def test_each_level_is_weighted_relative_to_the_middle_level():
    balancer = LevelBalancer(3)
    for _ in range(80):
        betas = balancer(torch.tensor([[10.0, 10, 5], [2000, 1000, 250]]))
    assert betas.tolist() == pytest.approx([2, 1, 0.5], rel=1e-3)
