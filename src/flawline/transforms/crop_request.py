"""The description of one training example, before augmentation."""

from typing import NamedTuple


class CropRequest(NamedTuple):
    """An image of a split, and the region that a crop of it must contain.

    Attributes:
        image_index: The image's index in the split.
        roi: (x0, y0, x1, y1) in the image's pixels: a defect, a hard negative, or a point of
            background with zero area. Training on whole images ignores it, and it may be None.
    """

    image_index: int
    roi: list[float] | None = None
