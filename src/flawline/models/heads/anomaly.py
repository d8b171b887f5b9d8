"""The head of a model that is fitted on good parts alone."""

from flawline.models.heads.base import Head
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid
from flawline.models.spec import DetectorSpec


class AnomalyOnlyHead(Head):
    """Predicts no candidates, so the detector's only output is its anomaly model's."""

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.output_names = []

    def forward(self, pyramid: FeaturePyramid) -> DecodedOutput:
        image = pyramid[1]
        return DecodedOutput(image.new_zeros(len(image), 0, 4), image.new_zeros(len(image), 0, 1))
