"""A model's result for one image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

ANOMALY_LABEL = "anomaly"  # the class name of a region that differs from the good parts


@dataclass(frozen=True)
class Prediction:
    """The detections in one image, by descending score.

    Attributes:
        boxes: (N, 4), as (x0, y0, x1, y1) in pixels.
        labels: (N,), indices into the class list.
        scores: (N,), from 0 to 1.
        quality_error: The message of the image quality check, if it rejected the image.
        polygons: One float32 ring (K, 2) for each detection, in the coordinates of `boxes`. It is
            the box's corners if no outline was traced. None stands for the corners of every box.
    """

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    quality_error: str | None = None
    polygons: Sequence[np.ndarray] | None = None

    def __getitem__(self, rows: np.ndarray) -> "Prediction":
        """Return the detections that the index array or boolean mask `rows` selects."""
        polygons = self.polygons
        if polygons is not None:
            polygons = [polygons[index] for index in np.arange(len(polygons))[rows]]
        return Prediction(
            self.boxes[rows], self.labels[rows], self.scores[rows], self.quality_error, polygons
        )

    def get_polygon(self, index: int) -> np.ndarray:
        """Return the ring (K, 2) of the detection `index`: its polygon, or its box's corners."""
        if self.polygons is None:
            return convert_box_to_ring(self.boxes[index])
        return self.polygons[index]


def convert_box_to_ring(box: np.ndarray | Sequence[float]) -> np.ndarray:
    """Return the corners of `box` (4,) as float32 (4, 2), clockwise from the top left."""
    x0, y0, x1, y1 = box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)
