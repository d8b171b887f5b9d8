"""A deformable convolution built on `grid_sample`, because torchvision's has no ONNX export."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from flawline.models.priors import generate_priors, get_image_box

TAP_COUNT = 9


class DeformableConv(nn.Module):
    """A 3x3 convolution whose taps are displaced by predicted offsets."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels * TAP_COUNT, out_channels, 1)

    def forward(self, feature: Tensor, offsets: Tensor) -> Tensor:
        """`offsets` (B, 18, H, W) are each tap's x and y in cells, with taps in row-major order."""
        batch_size, _, row_count, column_count = feature.shape
        taps = torch.tensor([[x, y] for y in (-1, 0, 1) for x in (-1, 0, 1)], device=feature.device)
        centers = generate_priors({1: feature}, {1: [(1, 1)]}).centers
        tap_offsets = offsets.float().reshape(batch_size, TAP_COUNT, 2, -1).transpose(2, 3)
        coordinates = centers + taps[:, None] + tap_offsets  # (B, 9, H * W, 2)
        sampling_grid = 2 * coordinates / get_image_box({1: feature})[2:] - 1
        sampled = functional.grid_sample(feature.float(), sampling_grid, align_corners=False)
        sampled = sampled.reshape(batch_size, self.conv.in_channels, row_count, column_count)
        return self.conv(sampled)
