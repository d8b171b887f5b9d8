"""The ground truth of one image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from flawline.structures.boxes import rescale_boxes
from flawline.structures.geometry import Size
from flawline.structures.polygons import Outline, transform_outline


@dataclass(frozen=True)
class Target:
    """The labelled defects of one image. `Target()` has none, and describes a good part.

    Attributes:
        boxes: float32 (N, 4), as (x0, y0, x1, y1) in pixels.
        labels: int64 (N,), indices into the class list.
        outlines: Each box's outline, which lies inside it, or None for a defect that has only a box
            or an image-level label. None in place of the sequence stands for N times None.
    """

    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    outlines: Sequence[Outline | None] | None = None

    def __getitem__(self, rows: np.ndarray) -> Self:
        """Return the defects that the index array or boolean mask `rows` selects."""
        outlines = self.outlines
        if outlines is not None:
            outlines = [outlines[index] for index in np.arange(len(outlines))[rows]]
        return replace(self, boxes=self.boxes[rows], labels=self.labels[rows], outlines=outlines)

    def list_outlines(self) -> list[Outline | None]:
        """Return each box's outline or None, also if `outlines` is None."""
        return [None] * len(self.labels) if self.outlines is None else list(self.outlines)

    def map_outlines(self, function: Callable[[Outline], Outline]) -> Self:
        """Return this target with `function` applied to each outline."""
        if self.outlines is None:
            return self
        outlines = [None if outline is None else function(outline) for outline in self.outlines]
        return replace(self, outlines=outlines)


def concatenate_targets(targets: Sequence[Target]) -> Target:
    """Return one target with the defects of all `targets`, in their order."""
    outlines = None
    if any(target.outlines is not None for target in targets):
        outlines = [outline for target in targets for outline in target.list_outlines()]
    return Target(
        np.concatenate([target.boxes for target in targets]),
        np.concatenate([target.labels for target in targets]),
        outlines,
    )


def rescale_target(target: Target, source_size: Size, target_size: Size) -> Target:
    """Return `target` for an image that is resized from `source_size` to `target_size`."""
    linear = np.diag(np.divide(target_size, source_size))
    target = target.map_outlines(lambda outline: transform_outline(outline, linear))
    return replace(target, boxes=rescale_boxes(target.boxes, source_size, target_size))
