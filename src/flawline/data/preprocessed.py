"""The resized images that enhance stores: without enhancement, with it, or in both variants."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from flawline.data.dataset import Dataset, Split
from flawline.imaging.preprocess import Preprocessing
from flawline.structures.geometry import InputGeometry, Size
from flawline.structures.target import Target
from flawline.utils.migrations.variants import VARIANTS_VERSION, migrate_variants
from flawline.utils.versioned import VersionedModel

PreprocessingVariant = Literal["plain", "enhanced"]
VARIANTS_FILE = "views.json"

_StoredPreprocessing = Annotated[
    Preprocessing,
    PlainValidator(
        lambda value: Preprocessing.from_dict(value) if isinstance(value, dict) else value
    ),
    PlainSerializer(Preprocessing.to_dict),
]


class PreprocessingVariants(VersionedModel):
    """The content of VARIANTS_FILE: the preprocessing that produced each stored variant."""

    format: int = VARIANTS_VERSION
    preprocessing: dict[PreprocessingVariant, _StoredPreprocessing]

    @staticmethod
    def migrate_values(values: dict[str, Any]) -> dict[str, Any]:
        return migrate_variants(values)


class MemmapImages(Sequence[np.ndarray]):
    """Images of different sizes, stored back to back in one flat .npy file.

    Only the image in use is mapped, so memory does not grow with the data set.
    """

    def __init__(self, path: Path, sizes: Sequence[Size], channels: int) -> None:
        self._path = path
        self._shapes = [(height, width, 3)[: 2 if channels == 1 else 3] for width, height in sizes]
        header_length = np.load(path, mmap_mode="r").offset
        self._offsets = np.cumsum([header_length, *map(math.prod, self._shapes)]).tolist()

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            subset = copy.copy(self)
            subset._shapes, subset._offsets = self._shapes[index], self._offsets[: len(self)][index]
            return subset
        shape = self._shapes[index]
        return np.asarray(np.memmap(str(self._path), np.uint8, "r", self._offsets[index], shape))


@dataclass(frozen=True)
class PreprocessedSplit:
    """One split's resized images, with a target and a size for each.

    With a full-image pass, every odd index holds that pass's input for the image before it.
    """

    images: Mapping[PreprocessingVariant, Sequence[np.ndarray]]
    targets: list[Target]
    sizes: list[Size]
    geometry: InputGeometry

    @property
    def image_indices(self) -> range:
        """The indices that are not inputs of the full-image pass."""
        return range(0, len(self.sizes), 2 if self.geometry.full_image_scale else 1)

    @property
    def has_boxes(self) -> bool:
        """Whether any image has a labelled defect."""
        return any(len(target.labels) for target in self.targets)

    def has_unlabelled_defects(self, index: int) -> bool:
        """Return whether `index` is a full-image input whose defects are all too small to label."""
        is_empty_full_image = index not in self.image_indices and not len(
            self.targets[index].labels
        )
        return is_empty_full_image and len(self.targets[index - 1].labels) > 0

    def select_variant(self, variant: PreprocessingVariant) -> Self:
        """Return this split with the images of `variant` only."""
        return replace(self, images={variant: self.images[variant]})


def get_variant_file(directory: Path, split: Split, variant: PreprocessingVariant) -> Path:
    """Return the path of the images of `split` and `variant` in enhance's output `directory`."""
    return directory / f"{split}-{variant}.npy"


def load_split(dataset: Dataset, directory: Path, split: Split) -> PreprocessedSplit:
    """Return `split` of `dataset`, with every variant in enhance's output `directory`."""
    items, channels = dataset.list_resized_targets(split), dataset.index.channels
    sizes, targets = [size for size, _ in items], [target for _, target in items]
    images = {
        variant: MemmapImages(get_variant_file(directory, split, variant), sizes, channels)
        for variant in PreprocessingVariants.read(directory / VARIANTS_FILE).preprocessing
    }
    return PreprocessedSplit(images, targets, sizes, dataset.index.geometry)
