"""A plant's rules on which defects fail a part."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from flawline.structures.boxes import compute_areas, compute_pairwise_intersection, get_box_sizes
from flawline.structures.measurements import Measurement, measure_outline
from flawline.structures.prediction import Prediction

_MIN_IGNORED_OVERLAP = 0.9  # of a box's area, so a scratch that leaves the region still counts
_MM_DECIMALS = 6  # so that rounding errors do not put a size that equals its limit below it


@dataclass(frozen=True)
class Rules:
    """Exemptions from the thresholds. A detection counts if it reaches every limit of its class.

    Coordinates and `min_size` are in the camera image's pixels.

    Attributes:
        ignore: The boxes of regions in which detections do not count.
        min_size: By class name, the longer side from which a box counts.
        min_count: By class name, the number of detections that fail a part.
        min_length_mm: By class name, the length from which a detection's polygon counts.
        min_width_mm: The same for its width.
        min_area_mm2: The same for its area.
        mm_per_pixel: The side of a pixel in millimetres, which those three limits need.
    """

    ignore: list[list[float]] = field(default_factory=list)
    min_size: dict[str, float] = field(default_factory=dict)
    min_count: dict[str, int] = field(default_factory=dict)
    min_length_mm: dict[str, float] = field(default_factory=dict)
    min_width_mm: dict[str, float] = field(default_factory=dict)
    min_area_mm2: dict[str, float] = field(default_factory=dict)
    mm_per_pixel: float | None = None

    def __post_init__(self) -> None:
        if self.mm_per_pixel is not None and not 0 < self.mm_per_pixel < np.inf:
            raise ValueError(f"mm_per_pixel is {self.mm_per_pixel}, and must be a positive number")
        if self.has_mm_limits and self.mm_per_pixel is None:
            raise ValueError("min_length_mm, min_width_mm and min_area_mm2 need mm_per_pixel")

    @property
    def has_mm_limits(self) -> bool:
        """Whether any rule depends on the size of a detection's polygon."""
        return bool(self.min_length_mm or self.min_width_mm or self.min_area_mm2)

    @property
    def has_exemptions(self) -> bool:
        """Whether any rule can keep a detection from failing a part."""
        return bool(self.ignore or self.min_size or self.min_count or self.has_mm_limits)

    def measure_polygon(self, polygon: np.ndarray) -> Measurement:
        """Return the size of the ring `polygon` (K, 2) in millimetres. Needs `mm_per_pixel`."""
        scale = self.mm_per_pixel
        assert scale is not None
        length, width, area = measure_outline([polygon])
        sizes = length * scale, width * scale, area * scale**2
        return Measurement(*(round(size, _MM_DECIMALS) for size in sizes))

    def get_ignored_mask(self, boxes: np.ndarray) -> np.ndarray:
        """Return which of `boxes` (N, 4) are inside an ignored region."""
        if not self.ignore:
            return np.zeros(len(boxes), bool)
        intersections = compute_pairwise_intersection(boxes, np.array(self.ignore)).max(axis=1)
        return (intersections > 0) & (intersections >= _MIN_IGNORED_OVERLAP * compute_areas(boxes))

    def compute_class_scores(self, prediction: Prediction, classes: Sequence[str]) -> np.ndarray:
        """Return the highest threshold (C,) at which each class fails the part, or 0 if none."""
        class_scores = np.zeros(len(classes))
        if not self.has_exemptions:
            np.maximum.at(class_scores, prediction.labels, prediction.scores)
            return class_scores
        is_ignored = self.get_ignored_mask(prediction.boxes)
        longer_sides = get_box_sizes(prediction.boxes).max(axis=1)
        for label in set(prediction.labels.tolist()):
            min_size = self.min_size.get(classes[label], 0)
            min_count = self.min_count.get(classes[label], 1)
            is_counted = ~is_ignored & (prediction.labels == label) & (longer_sides >= min_size)
            indices = (  # lazy, so that no more polygons are measured than needed
                index
                for index in np.flatnonzero(is_counted).tolist()
                if self._reaches_mm_limits(prediction, index, classes[label])
            )
            if (index := next(islice(indices, min_count - 1, None), None)) is not None:
                class_scores[label] = prediction.scores[index]
        return class_scores

    def _reaches_mm_limits(self, prediction: Prediction, index: int, class_name: str) -> bool:
        """Return whether the detection `index` reaches the mm limits of its class `class_name`."""
        limits_by_class = self.min_length_mm, self.min_width_mm, self.min_area_mm2
        limits = [by_class.get(class_name, 0) for by_class in limits_by_class]
        if not any(limits):
            return True
        sizes = self.measure_polygon(prediction.get_polygon(index))
        return all(size >= limit for size, limit in zip(sizes, limits, strict=True))
