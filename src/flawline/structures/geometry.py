"""Image sizes, and the geometry of a model's input."""

from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]  # width, height
SIZE_DIVISOR = 32  # the backbone's coarsest stride, of which an input's sides are multiples
PAD_VALUE = 114  # a constant, because a reflected border would show defects that have no box


@dataclass(frozen=True)
class InputGeometry:
    """How camera images become a model's input. Ingest selects it, and the bundle stores it.

    Attributes:
        input_size: The model's input or, with `scale`, its largest input. A larger resized image
            is split into tiles of this size.
        scale: The factor by which every image is resized. None stretches it to `input_size`.
        crop_size: The size of the crops that the model trains on. None trains on whole images.
        full_image_scale: The factor by which a tiled image is shrunk for the full-image pass,
            which finds defects larger than a tile. None skips that pass.
    """

    input_size: Size
    scale: float | None = None
    crop_size: Size | None = None
    full_image_scale: float | None = None

    @property
    def sample_size(self) -> Size:
        """The size of one training example."""
        return self.crop_size or self.input_size

    def get_resized_size(self, image_size: Size) -> Size:
        """Return the size to which a camera image of `image_size` is resized."""
        return self.input_size if self.scale is None else scale_size(image_size, self.scale)

    def format_summary(self) -> str:
        """Return a description for the terminal and the report."""
        size = "{}x{} pixels".format(*self.input_size)
        if self.scale is None:
            sentences = [f"Each image is resized to {size}."]
        else:
            sentences = [
                f"Each image is resized to {self.scale:.0%} of its size, "
                f"and split into tiles if it then exceeds {size}."
            ]
        if self.full_image_scale:
            sentences.append(
                f"A full-image pass at {self.full_image_scale:.0%} of the resized image "
                "finds defects that are larger than a tile."
            )
        if self.crop_size:
            sentences.append("Training uses crops of {}x{} pixels.".format(*self.crop_size))
        return " ".join(sentences)


def get_image_size(image: np.ndarray) -> Size:
    """Return the width and height of `image`, which is (H, W) or (H, W, C)."""
    return image.shape[1], image.shape[0]


def scale_size(size: Size, factor: float) -> Size:
    """Return `size` times `factor`, rounded to at least one pixel a side."""
    width, height = (max(1, round(side * factor)) for side in size)
    return width, height


def round_to_divisor(size: np.ndarray) -> Size:
    """Return `size` with each side rounded to a multiple of SIZE_DIVISOR, and to at least two."""
    width, height = (max(2, round(side / SIZE_DIVISOR)) * SIZE_DIVISOR for side in size)
    return width, height
