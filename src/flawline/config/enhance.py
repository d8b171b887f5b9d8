"""The schema of the enhance section. `imaging/enhance.py` implements the steps of its chain."""

from typing import Annotated, Literal

from pydantic import Field

from flawline.config.base import Section, Switch


class ClaheStep(Section):
    """Contrast-limited adaptive histogram equalization on `grid` x `grid` tiles."""

    op: Literal["clahe"]
    clip_limit: Annotated[float, Field(gt=0, le=256)] = 2.0
    grid: Annotated[int, Field(ge=1, le=64)] = 4
    block: Annotated[int, Field(ge=4, le=2048)] | None = None  # tile side in pixels; overrides grid


class ParameterlessStep(Section):
    """A step that has no settings."""

    op: Literal["equalize", "grey", "sobel"]


class GaussianBlurStep(Section):
    """A Gaussian blur with a standard deviation of `sigma` pixels."""

    op: Literal["gaussian_blur"]
    sigma: Annotated[float, Field(gt=0, le=20)] = 1.0


class KernelStep(Section):
    """A filter with a square kernel of 2 * `radius` + 1 pixels a side."""

    op: Literal["median_blur", "opening", "closing", "lift_part"]
    radius: Annotated[int, Field(ge=1, le=10)] = 1


class GammaStep(Section):
    """Gamma correction with the exponent `power`."""

    op: Literal["gamma"]
    power: Annotated[float, Field(ge=0.1, le=10)]


class GainStep(Section):
    """The linear map `factor` * pixel value + `offset`."""

    op: Literal["gain"]
    factor: Annotated[float, Field(gt=0, le=16)]
    offset: Annotated[float, Field(ge=-255, le=255)] = 0.0


class AdaptiveThresholdStep(Section):
    """A mask of the pixels that differ by more than `margin` from the mean within `radius`."""

    op: Literal["adaptive_threshold"]
    radius: Annotated[int, Field(ge=1, le=255)] = 15
    margin: Annotated[int, Field(ge=0, le=254)] = 20


EnhanceStep = Annotated[
    ClaheStep
    | ParameterlessStep
    | GaussianBlurStep
    | KernelStep
    | GammaStep
    | GainStep
    | AdaptiveThresholdStep,
    Field(discriminator="op"),
]


class EnhanceParams(Section):
    """The chain of image enhancement steps, and whether the model uses it."""

    use: Switch = "auto"
    """whether the model uses the chain: on, off, or auto, which train decides on validation"""
    chain: Annotated[list[EnhanceStep], Field(min_length=1)] = [ClaheStep(op="clahe")]
    """steps in order, such as clahe, equalize, gaussian_blur, median_blur or gamma"""
