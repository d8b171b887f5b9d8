"""The segmentation branch of a dense head."""

from torch import Tensor, nn
from torch.nn import functional

from flawline.models.heads.layers import create_prediction_conv
from flawline.structures.polygons import MASK_STRIDE

_HIDDEN_CHANNELS = 16  # at stride 4, and twice as many on a coarser level
_INITIAL_MASK_LOGIT = -5.0  # nearly all pixels are background
_POOLING_SIZE = 5  # mask cells a side; one cell alone is too noisy to fail a part
_DEFECTNESS_GAIN = 0.5
_NEUTRAL_MASK_LOGIT = -3.0  # which leaves a class logit unchanged


class SegmentationBranch(nn.Module):
    """Predicts a class-agnostic mask from one pyramid level, and from the mask a defectness.

    The defectness is added to the class logits, whose errors are partly independent of the mask's.
    """

    def __init__(self, channels: int, stride: int) -> None:
        """The level has `channels` channels at `stride`."""
        super().__init__()
        self.stride = stride
        self.upscale_factor = stride // MASK_STRIDE
        hidden_channels = _HIDDEN_CHANNELS if stride == 4 else 2 * _HIDDEN_CHANNELS
        self.hidden = nn.Sequential(nn.Conv2d(channels, hidden_channels, 3, padding=1), nn.ReLU())
        self.mask_pred = create_prediction_conv(
            hidden_channels, self.upscale_factor**2, 3, bias=_INITIAL_MASK_LOGIT
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mask's logits (B, H / 2, W / 2), and the defectness (B, 1, H / 2, W / 2)."""
        subpixel_logits = self.mask_pred(self.hidden(features)).float()
        mask_logits = functional.pixel_shuffle(subpixel_logits, self.upscale_factor)
        pooled_logits = functional.avg_pool2d(
            mask_logits, _POOLING_SIZE, 1, _POOLING_SIZE // 2, count_include_pad=False
        )
        return mask_logits[:, 0], _DEFECTNESS_GAIN * (pooled_logits - _NEUTRAL_MASK_LOGIT)
