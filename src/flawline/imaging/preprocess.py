"""The conversion of a camera image to a model's bit depth, channels, scale and enhancement."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from flawline.imaging.depth import DepthCurve, convert_to_8_bits
from flawline.imaging.enhance import ENHANCEMENT_STEPS, Chain, apply_chain
from flawline.imaging.resize import RESIZE_METHODS
from flawline.structures.geometry import InputGeometry, get_image_size


@dataclass(frozen=True)
class Preprocessing:
    """All that happens to an image before it is split into tiles.

    Attributes:
        geometry: The size or scale to resize to.
        channels: 1 for grey, or 3 for BGR.
        chain: The enhancement steps, which follow the resizing.
        depth_curve: The mapping from 16 bits to 8. None fits one to each image.
        resize_method: A key of RESIZE_METHODS.
    """

    geometry: InputGeometry
    channels: int
    chain: Chain = ()
    depth_curve: DepthCurve | None = None
    resize_method: str = "pyramid"

    def __post_init__(self) -> None:
        _check_choice("resize_method", self.resize_method, RESIZE_METHODS)
        for step in self.chain:
            _check_choice("an enhancement step's op", step["op"], ENHANCEMENT_STEPS)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the decoded `image` as uint8, resized and enhanced."""
        return apply_chain(self.resize_image(image), self.chain)

    def resize_image(self, image: np.ndarray) -> np.ndarray:
        """Return the decoded `image` as uint8 in the model's channels and scale, not enhanced."""
        image = convert_to_8_bits(image, self.depth_curve)
        if image.ndim == 3 and self.channels == 1:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        size = self.geometry.get_resized_size(get_image_size(image))
        image = RESIZE_METHODS[self.resize_method](image, size)
        if image.ndim == 2 and self.channels == 3:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        return image

    def to_dict(self) -> dict[str, Any]:
        """Return the flat JSON object that `bundle.json` and `views.json` store."""
        return {
            "width": self.geometry.input_size[0],
            "height": self.geometry.input_size[1],
            "scale": self.geometry.scale,
            "crop_size": self.geometry.crop_size,
            "full_image_scale": self.geometry.full_image_scale,
            "channels": self.channels,
            "chain": self.chain,
            "depth_curve": self.depth_curve,
            "resize_method": self.resize_method,
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Parse the result of `to_dict`. Raises KeyError or ValueError if `values` are invalid."""
        geometry = InputGeometry(
            (values["width"], values["height"]),
            values["scale"],
            values["crop_size"] and tuple(values["crop_size"]),
            values["full_image_scale"],
        )
        return cls(
            geometry,
            values["channels"],
            values["chain"],
            values["depth_curve"],
            values["resize_method"],
        )


def _check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(choices)}")


def convert_to_batch(images: np.ndarray) -> np.ndarray:
    """Return stacked `images` as a network's input: uint8 (B, H, W, C), with C = 1 for grey."""
    return np.ascontiguousarray(images.reshape(*images.shape[:3], -1))
