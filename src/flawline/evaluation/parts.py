"""The unit that a verdict applies to: one image, or all the images of one part."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from flawline.config.params import EvaluateParams
from flawline.data.dataset import ImageRecord
from flawline.inference.bundle import PartConfig
from flawline.utils.errors import FlawlineError


@dataclass(frozen=True)
class PartGrouping:
    """The assignment of N images to P parts.

    Attributes:
        part_indices: (N,), each image's part, numbered in the order of their first images.
        is_incomplete: (P,), whether the part has too few images to pass.
    """

    part_indices: np.ndarray
    is_incomplete: np.ndarray

    @classmethod
    def from_records(cls, records: Sequence[ImageRecord], config: PartConfig | None) -> Self:
        """Group `records` by `part_id`. Without a `config`, each image is a complete part."""
        if config is None:
            return cls(np.arange(len(records)), np.zeros(len(records), bool))
        image_counts = _count_images(records)
        indices = {part_id: index for index, part_id in enumerate(image_counts)}
        return cls(
            np.array([indices[record.part_id] for record in records]),
            np.array(list(image_counts.values())) < config.min_image_count,
        )

    def compute_maxima(self, values: np.ndarray) -> np.ndarray:
        """Return each part's maximum (P, ...) of the non-negative or boolean `values` (N, ...)."""
        maxima = np.zeros((len(self.is_incomplete), *values.shape[1:]), values.dtype)
        np.maximum.at(maxima, self.part_indices, values)
        return maxima


def create_part_config(
    params: EvaluateParams, records: Sequence[ImageRecord], group_by: str | None
) -> PartConfig | None:
    """Return the bundle's `parts`, or None if `params.verdict_unit` is `image`.

    `records` are all images of the data set, which was ingested with `group_by`. Raises
    FlawlineError if an image has no part.
    """
    if params.verdict_unit == "image":
        return None
    check_part_ids(records)
    assert group_by is not None
    frequencies = Counter(_count_images(records).values())
    # A tie selects the larger count, with which fewer parts pass.
    modal_count = max(frequencies, key=lambda count: (frequencies[count], count))
    return PartConfig(group_by, params.images_per_part or modal_count)


def check_part_ids(records: Sequence[ImageRecord]) -> None:
    """Raise FlawlineError if any of `records` has no `part_id`."""
    if names := [record.name for record in records if record.part_id is None]:
        raise FlawlineError(
            f"evaluate.verdict_unit is part, but ingest.group_by names no part for {len(names)} of "
            f"{len(records)} images, such as {names[0]}. Set ingest.group_by so that it matches "
            "every image, or set evaluate.verdict_unit to image."
        )


def _count_images(records: Sequence[ImageRecord]) -> dict[str | None, int]:
    """Return the number of distinct images by part id, in the order of the parts' first images."""
    check_part_ids(records)
    digests: defaultdict[str | None, set[str]] = defaultdict(set)
    for record in records:
        digests[record.part_id].add(record.digest or record.name)
    return {part_id: len(part_digests) for part_id, part_digests in digests.items()}
