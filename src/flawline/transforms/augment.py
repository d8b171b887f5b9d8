"""Augmented training examples from a split: the draw step followed by the apply step."""

from collections.abc import Sequence

import numpy as np

from flawline.config.params import AugmentParams
from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant
from flawline.structures.sample import Sample
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.plan import apply_plan
from flawline.transforms.planner import AugmentationPlanner


class Augmenter:
    """Creates training examples from the images of one preprocessing variant of a split."""

    def __init__(
        self,
        split: PreprocessedSplit,
        variant: PreprocessingVariant,
        policy: AugmentParams,
        mix_candidates: Sequence[CropRequest],
    ) -> None:
        """Mosaic, CutMix and paste draw their further images from `mix_candidates`."""
        self._images = split.images[variant]
        self._targets = split.targets
        self._planner = AugmentationPlanner(
            policy=policy,
            sizes=split.sizes,
            targets=split.targets,
            is_color=self._images[0].ndim == 3,
            crop_size=split.geometry.crop_size,
            mix_candidates=mix_candidates,
        )

    def create_sample(self, request: CropRequest, rng: np.random.Generator) -> Sample:
        """Return the augmented example for `request`, with its random choices from `rng`."""
        return apply_plan(self._planner.draw_plan(request, rng), self._images, self._targets)
