"""The results that an inspector returns, for an image and for a part."""

from dataclasses import dataclass
from typing import Any, Literal

from flawline.structures.prediction import convert_box_to_ring

Verdict = Literal["pass", "fail", "error"]


@dataclass(frozen=True)
class Defect:
    """One detection.

    Attributes:
        label: The class name.
        score: From 0 to 1.
        box: (x0, y0, x1, y1) in the image's pixels.
        polygon: The outline's vertices (x, y), or the box's corners if none was traced.
        length_mm: The polygon's length along its curve. The sizes need `evaluate.mm_per_pixel`.
        width_mm: Its width.
        area_mm2: Its area.
    """

    label: str
    score: float
    box: list[float]
    polygon: list[list[float]]
    length_mm: float | None = None
    width_mm: float | None = None
    area_mm2: float | None = None

    @property
    def is_traced(self) -> bool:
        """Whether `polygon` is an outline from the model, and not the box's corners."""
        return self.polygon != convert_box_to_ring(self.box).tolist()

    def format_caption(self) -> str:
        """Return the label and the score, with the length and the width if they are known."""
        caption = f"{self.label} {self.score:.2f}"
        if self.length_mm is None:
            return caption
        return f"{caption} ({self.length_mm:.4g} x {self.width_mm:.3g} mm)"


@dataclass(frozen=True)
class Inspection:
    """The result for one image.

    Attributes:
        verdict: "pass", "fail", or "error" if the image could not be inspected.
        defects: The listed detections, by descending score.
        error: The cause of the verdict "error".
        model: The bundle's id.
        version: The version in the registry, if the model was loaded from there.
        score: The highest score that counts under the rules, from 0 to 1. An error has none.
    """

    verdict: Verdict
    defects: list[Defect]
    error: str | None = None
    model: str | None = None
    version: int | None = None
    score: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a JSON object, without the keys whose value is None."""
        return _get_set_fields(self) | {"defects": list(map(_get_set_fields, self.defects))}

    # The loader scripts that are stored in already registered MLflow models call this name.
    as_dict = to_dict


@dataclass(frozen=True)
class PartInspection:
    """The result for one part of several images.

    Attributes:
        verdict: "error" if an image has that verdict or is missing, "fail" if any image fails,
            and otherwise "pass".
        images: Each image's result, in the order of the input.
        error: The cause of the verdict "error".
        model: The bundle's id.
        version: The version in the registry, if the model was loaded from there.
        score: The highest score of the images. An error has none.
    """

    verdict: Verdict
    images: list[Inspection]
    error: str | None = None
    model: str | None = None
    version: int | None = None
    score: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a JSON object, without the keys whose value is None."""
        return _get_set_fields(self) | {"images": [image.to_dict() for image in self.images]}


def _get_set_fields(result: Defect | Inspection | PartInspection) -> dict[str, Any]:
    return {name: value for name, value in vars(result).items() if value is not None}
