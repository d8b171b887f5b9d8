import math

import pytest
import torch

from flawline.models.losses.amf import AmfSoftmaxLoss


def test_amf_softmax_matches_hand_computed_value():
    # Both rows are predicted as class 0, whose F1 is then 2/3. That of class 1 is 0.
    cosines = torch.tensor([[0.9, 0.1], [0.5, 0.4]])
    first_loss, second_loss = (math.log1p(math.exp(10 * gap)) for gap in (0.1 - 0.55, 0.5 - 0.05))
    loss = AmfSoftmaxLoss(2, scale=10, margin=0.35)(cosines, torch.tensor([0, 1]))
    assert loss.item() == pytest.approx((first_loss / 3 + second_loss) / (1 / 3 + 1))
