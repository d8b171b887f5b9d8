"""The image quality check. A model detects nothing in a bad image, which must not pass."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from flawline.inference.image_statistics import (
    GlobalStatistics,
    ImageStatistics,
    compute_statistics,
)
from flawline.structures.geometry import Size

_LIGHT_REMEDY = "Check the illumination and the exposure."
_FOCUS_REMEDY = "Check the lens and the focus."
_MOTION_REMEDY = "Check for motion blur, and that the right part is in view."
_COLOR_REMEDY = "Check the white balance, and that the channels are in BGR order."
_REGION_REMEDY = "Check that the right part is in view, and that nothing covers it."
# In the order of `create_feature_vector`.
_REMEDIES = {
    **dict.fromkeys(GlobalStatistics._fields, _FOCUS_REMEDY),
    "brightness": _LIGHT_REMEDY,
    "contrast": _REGION_REMEDY,
    "noise": "Check the camera's gain, the illumination and the focus.",
    "anisotropy": _MOTION_REMEDY,
    "coherence": _MOTION_REMEDY,
    "blue_ratio": _COLOR_REMEDY,
    "red_ratio": _COLOR_REMEDY,
    "chroma": "Check that the camera sends colour, and its white balance.",
    "repetition": "A band of the image is repeated. Check the camera's connection.",
    "darkest_region": _REGION_REMEDY,
    "flattest_region_x": _REGION_REMEDY,
    "flattest_region_y": _REGION_REMEDY,
    "brightest_region": _REGION_REMEDY,
    "roughest_region_x": _REGION_REMEDY,
    "roughest_region_y": _REGION_REMEDY,
    "layout": _REGION_REMEDY,
}
FEATURE_NAMES = list(_REMEDIES)

_FAIL_LOGIT_MARGIN = 2.0  # for a part that fails anyway, whose defects change the features too

Bounds = dict[str, list[float]]  # the minimum and maximum of each feature


@dataclass(frozen=True)
class SizeLimits:
    """The minimum and the maximum of a camera image's width and height, in pixels."""

    width: list[int]
    height: list[int]

    def check_size(self, size: Size) -> str | None:
        """Return the error message for an image of `size`, or None if it is accepted."""
        width, height = size
        if self.width[0] <= width <= self.width[1] and self.height[0] <= height <= self.height[1]:
            return None
        accepted_sizes = "{} to {} by {} to {}".format(*self.width, *self.height)
        return (
            f"The image has {width}x{height} pixels, and the model accepts {accepted_sizes}. "
            "Check the camera's settings, or train on images of this size."
        )


@dataclass(frozen=True)
class CellModel:
    """The mean and standard deviation of `ImageStatistics.cells` over the training images."""

    means: list[list[float]]
    deviations: list[list[float]]

    def create_feature_vector(self, statistics: ImageStatistics) -> np.ndarray:
        """Return the logarithm of each feature in FEATURE_NAMES.

        A region's feature is 1 plus its distance from the mean, in standard deviations.
        """
        means, deviations = self._arrays
        z_scores = (statistics.cells - means) / deviations
        z_scores.sort()
        extremes = [*z_scores[:, 0].tolist(), *z_scores[:, -1].tolist()]
        region_features = [1 + abs(z_score) for z_score in extremes]
        layout_feature = 1 + cv2.norm(z_scores) / math.sqrt(z_scores.size)
        return np.log([*statistics.overall, *region_features, layout_feature])

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [np.array(values, np.float32) for values in (self.means, self.deviations)]


@dataclass(frozen=True)
class Classifier:
    """An MLP with one hidden layer. Its logit is positive under conditions that hide defects."""

    hidden_weights: list[list[float]]  # (features, units)
    hidden_biases: list[float]
    output_weights: list[float]
    output_bias: float

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        """Return the logit (...) of each feature vector in `features` (..., F)."""
        hidden_weights, hidden_biases, output_weights = self._arrays
        hidden = np.maximum(features @ hidden_weights + hidden_biases, 0)
        return hidden @ output_weights + self.output_bias

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return list(map(np.array, (self.hidden_weights, self.hidden_biases, self.output_weights)))


@dataclass(frozen=True)
class QualityLimits(SizeLimits):
    """The image sizes and conditions under which evaluate has tested a model.

    Attributes:
        pass_bounds: The bounds on the features of a part that would pass.
        fail_bounds: The wider bounds for a part that fails anyway.
        cells: The reference for the region and layout features.
        classifier: Rejects combinations of features that are each within their bounds.
    """

    pass_bounds: Bounds
    fail_bounds: Bounds
    cells: CellModel
    classifier: Classifier

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Parse `quality_limits` of `bundle.json`. Raises KeyError or TypeError if invalid."""
        nested_values: dict[str, Any] = {
            "cells": CellModel(**values["cells"]),
            "classifier": Classifier(**values["classifier"]),
        }
        return cls(**(values | nested_values))

    def check_quality(self, image: np.ndarray, part_fails: bool) -> str | None:
        """Return the error message for `image`, or None if it is accepted.

        Args:
            image: uint8, resized but not enhanced.
            part_fails: Whether the detections fail the part, which widens the limits.
        """
        features = self.cells.create_feature_vector(compute_statistics(image))
        return self.check_features(features, part_fails)

    def check_features(self, features: np.ndarray, part_fails: bool) -> str | None:
        """Return `check_quality` of the image whose feature vector is `features` (F,)."""
        minima, maxima = self._log_bounds[part_fails]
        excesses = np.maximum(minima - features, features - maxima)
        index = excesses.argmax()
        if excesses[index] > 0:
            limit = np.clip(features, minima, maxima)[index]
            return _format_violation(FEATURE_NAMES[index], *np.exp([features[index], limit]))
        max_logit = _FAIL_LOGIT_MARGIN if part_fails else 0
        if self.classifier.compute_logits(features) > max_logit:
            return (
                "The image's light, contrast, noise, focus and layout are together outside the "
                "range in which the model detects defects (quality_limits in bundle.json). "
                "Check the part, the illumination and the lens."
            )
        return None

    @cached_property
    def _log_bounds(self) -> list[np.ndarray]:
        """The log minima and maxima (2, F) for a part that passes, and those for one that fails."""
        tables = [
            [bounds[name] for name in FEATURE_NAMES]
            for bounds in (self.pass_bounds, self.fail_bounds)
        ]
        return [np.log(np.transpose(table).clip(min=1e-9)) for table in tables]


def _format_violation(name: str, value: float, limit: float) -> str:
    relation = "above the maximum" if value > limit else "below the minimum"
    return (
        f"The image's {name} of {value:.3g} is {relation} of {limit:.3g} "
        f"(quality_limits in bundle.json). {_REMEDIES[name]}"
    )
