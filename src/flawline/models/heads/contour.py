"""The classical baseline, in which the enhancement chain segments the defects."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

from flawline.models.heads.base import FeatureExtractor, Head
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid, generate_priors
from flawline.models.spec import DetectorSpec
from flawline.structures.sample import Sample
from flawline.structures.target import Target


class ContourHead(Head):
    """Makes a candidate of each white pixel. Post-processing joins them into contours.

    It cannot distinguish classes, so it predicts the most frequent class of the train split.
    """

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.class_prior = nn.Parameter(torch.zeros(len(spec.classes)))

    def forward(self, pyramid: FeaturePyramid) -> DecodedOutput:
        foreground = (pyramid[1].flatten(1)[..., None] > 0.5).float()
        pixel_boxes = generate_priors(pyramid, {1: [(1, 1)]}).boxes
        return DecodedOutput(
            boxes=pixel_boxes.expand(foreground.shape[0], -1, -1),
            scores=foreground * self.class_prior,
        )

    @torch.no_grad()
    def fit(
        self,
        extract_features: FeatureExtractor,
        samples: Iterable[Sample],
        sample_count: int,
        targets: Sequence[Target],
        rng: np.random.Generator,
    ) -> None:
        labels = np.concatenate([target.labels for target in targets])
        self.class_prior.zero_()
        self.class_prior[np.bincount(labels).argmax()] = 1
