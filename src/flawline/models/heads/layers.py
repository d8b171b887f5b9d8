"""The output layers of the convolutional heads."""

import math

from torch import nn

_PRIOR_ODDS_PER_PIXEL = 2e-5  # of a defect in a cell: nearly all cells are background


def compute_prior_logit(stride: int) -> float:
    """Return the initial logit of a defect in a cell of the level at `stride`."""
    return math.log(_PRIOR_ODDS_PER_PIXEL * min(stride, 32) ** 2)


def create_prediction_conv(
    in_channels: int, out_channels: int, kernel_size: int = 1, bias: float | None = None
) -> nn.Conv2d:
    """Return a convolution with random weights and `bias`, or all zeros if `bias` is None."""
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2)
    assert conv.bias is not None
    nn.init.constant_(conv.bias, bias or 0)
    if bias is None:
        nn.init.zeros_(conv.weight)
    return conv
