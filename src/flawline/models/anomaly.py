"""The anomaly model: the Mahalanobis distance of pretrained features from those of good parts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from flawline.models.backbone import create_backbone, normalize_images
from flawline.models.outputs import DecodedOutput, HeadOutput
from flawline.models.priors import pool_onto_levels

ANOMALY_STRIDE = 16

_MIN_RIDGE = 3e-3  # added to the eigenvalues of the features' correlation matrix
_MIN_FEATURE_STD = 1e-3
_MIN_PEAK_STD = 0.02  # of the log distance, for identical images or very few
_IQR_PER_STD = 1.35  # of a normal distribution
_PEAK_CELL_COUNT = 4  # which every input has; the highest cell alone is mostly noise
# The logit of the anomaly score is this plus the z-score, so a typical good image scores 0.018.
_TYPICAL_PEAK_LOGIT = -4.0
_MAX_LOGIT_SHIFT = 20.0  # keeps the odds finite in float32


class AnomalyModel(nn.Module):
    """A frozen backbone, and one Gaussian over the feature vectors of all cells of good parts."""

    peak_statistics: Tensor  # (2,) the center and the spread of good images' highest log distance

    def __init__(self, backbone: str, channels: int, weights: str = "random") -> None:
        """Construct the timm model `backbone` for images of `channels`, with `weights`."""
        super().__init__()
        self.backbone, feature_channels = create_backbone(
            backbone, channels, ANOMALY_STRIDE, weights, max_stride=ANOMALY_STRIDE
        )
        self.whitening = nn.Conv2d(
            feature_channels[ANOMALY_STRIDE], feature_channels[ANOMALY_STRIDE], 1
        )
        self.register_buffer("peak_statistics", torch.tensor([0.0, 1.0]))

    def extract_features(self, images: Tensor) -> Tensor:
        """Return the features (B, C, H / 16, W / 16) of the uint8 `images` (B, H, W, C)."""
        return self.backbone(normalize_images(images))[0]

    @torch.no_grad()
    def fit(self, features: Sequence[Sequence[Tensor]]) -> None:
        """Fit the Gaussian to `features`: for each good image, one (1, C, h, w) for each tile."""
        tiles = [tile for image_tiles in features for tile in image_tiles]
        vectors = torch.cat([tile[0].flatten(1) for tile in tiles], 1)  # (C, cells)
        std, mean = torch.std_mean(vectors, 1, correction=0)
        std += _MIN_FEATURE_STD
        vectors.sub_(mean[:, None]).div_(std[:, None])
        correlation = (vectors @ vectors.T / vectors.shape[1]).double()
        eigenvalues, eigenvectors = torch.linalg.eigh(correlation)
        # With few cells, the smallest eigenvalues are underestimated.
        ridge = max(_MIN_RIDGE, len(vectors) / vectors.shape[1])
        matrix = (eigenvectors / (eigenvalues + ridge).sqrt()).T.float() / std
        self.whitening.load_state_dict({"weight": matrix[..., None, None], "bias": -matrix @ mean})

        peaks = torch.stack(
            [
                torch.stack([self._compute_log_distances(tile).max() for tile in image_tiles]).max()
                for image_tiles in features
            ]
        )
        lower, median, upper = peaks.quantile(peaks.new_tensor([0.25, 0.5, 0.75]))
        spread = ((upper - lower) / _IQR_PER_STD).clamp(min=_MIN_PEAK_STD)
        self.peak_statistics.copy_(torch.stack([median, spread]))

    def _compute_log_distances(self, features: Tensor) -> Tensor:
        """Return each cell's log Mahalanobis distance (B, 1, h, w).

        The values are capped at the mean of the highest few, which is therefore the map's maximum.
        """
        squared_distances = self.whitening(features).square().mean(1, keepdim=True)
        log_distances = (squared_distances + 1e-6).log() / 2
        peaks = log_distances.flatten(1).topk(_PEAK_CELL_COUNT).values.mean(1)
        return torch.minimum(log_distances, peaks[:, None, None, None])

    def forward(self, images: Tensor, output: HeadOutput, strides: list[int]) -> DecodedOutput:
        """Return the detector's `output` for `images`, with the anomaly map.

        The candidates, one for each cell of the levels at `strides`, are rescored: an anomalous
        neighborhood raises their odds, and an ordinary one lowers them.
        """
        center, spread = self.peak_statistics
        z_scores = (self._compute_log_distances(self.extract_features(images)) - center) / spread
        logit_shifts = z_scores.clamp(-_MAX_LOGIT_SHIFT, _MAX_LOGIT_SHIFT)
        anomaly_map = (_TYPICAL_PEAK_LOGIT + logit_shifts[:, 0]).sigmoid()
        scores = output.scores
        if strides:
            odds_factors = pool_onto_levels(logit_shifts, ANOMALY_STRIDE, strides).exp()
            scores = scores * odds_factors / (scores * odds_factors + (1 - scores))
        return DecodedOutput(output.boxes, scores, output.mask, anomaly_map)
