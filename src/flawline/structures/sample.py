"""An image with its ground truth."""

from dataclasses import dataclass, field

import numpy as np

from flawline.structures.target import Target


@dataclass(frozen=True)
class Sample:
    """One training example, before or after augmentation.

    Attributes:
        image: uint8 (H, W) in grey, or (H, W, 3) in BGR.
        target: The defects, in the pixels of `image`.
    """

    image: np.ndarray
    target: Target = field(default_factory=Target)
