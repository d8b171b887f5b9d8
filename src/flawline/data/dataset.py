"""The packed data set that ingest writes: an index, and all encoded images in one file."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from pydantic import BaseModel

from flawline.imaging.decode import decode_pixels
from flawline.imaging.depth import DepthCurve, convert_to_8_bits
from flawline.imaging.preprocess import Preprocessing
from flawline.structures.boxes import get_box_sizes
from flawline.structures.geometry import InputGeometry, Size, scale_size
from flawline.structures.polygons import EncodedOutline, decode_outline
from flawline.structures.target import Target, rescale_target
from flawline.utils.migrations.index import INDEX_VERSION, migrate_index
from flawline.utils.parallel import Result, map_images
from flawline.utils.versioned import VersionedModel

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

INDEX_FILE = "index.json"
IMAGES_FILE = "images.bin"

_MIN_FULL_IMAGE_BOX_SIDE = 16  # pixels; smaller defects are left to the tiles


class ImageRecord(BaseModel):
    """One image of the packed data set.

    Attributes:
        name: The path inside the data directory.
        split: The split that the image is assigned to.
        size: The width and height.
        offset: The position of the file's bytes in IMAGES_FILE.
        length: The number of those bytes.
        boxes: The defects, as (x0, y0, x1, y1) in the image's pixels.
        labels: Each box's index in the class list.
        outlines: Each box's outline as `encode_outline` returns it, or None if the box has none.
            None in place of the list if no box has one.
        part_id: The physical part, as `ingest.group_by` names it, or None if it does not.
        split_group: Shared by the images that must stay in one split: copies, near-duplicates,
            and the images of one part.
        digest: The SHA-256 of the file.
    """

    name: str
    split: Split
    size: Size
    offset: int
    length: int
    boxes: list[tuple[float, float, float, float]]
    labels: list[int]
    outlines: list[EncodedOutline | None] | None = None
    part_id: str | None
    split_group: int
    digest: str

    def get_target(self, size: Size | None = None) -> Target:
        """Return the defects in the image's pixels, or in those of the image resized to `size`."""
        boxes = np.array(self.boxes, np.float32).reshape(-1, 4)
        labels = np.array(self.labels, np.int64)
        outlines = None
        if self.outlines is not None:
            outlines = [decode_outline(encoded) if encoded else None for encoded in self.outlines]
        target = Target(boxes, labels, outlines)
        return target if size is None else rescale_target(target, self.size, size)


class DatasetIndex(VersionedModel):
    """The content of `index.json`. `channels` and `depth_curve` are those of `Preprocessing`."""

    format: int = INDEX_VERSION
    classes: list[str]
    geometry: InputGeometry
    channels: int
    depth_curve: DepthCurve | None
    synthetic: bool
    records: list[ImageRecord]

    @staticmethod
    def migrate_values(values: dict[str, Any]) -> dict[str, Any]:
        return migrate_index(values)

    @property
    def has_part_ids(self) -> bool:
        """Whether `ingest.group_by` names the parts."""
        return any(record.part_id is not None for record in self.records)

    @property
    def has_outlines(self) -> bool:
        """Whether any box of the train split has an outline."""
        return any(any(record.outlines or []) for record in self.records if record.split == "train")


class Dataset:
    """Read access to the output of ingest. `preprocessing` has no enhancement chain."""

    def __init__(self, directory: Path) -> None:
        self.index = index = DatasetIndex.read(directory / INDEX_FILE)
        self.preprocessing = Preprocessing(
            index.geometry, index.channels, depth_curve=index.depth_curve
        )
        self._images_file = directory / IMAGES_FILE

    def get_records(self, split: Split) -> list[ImageRecord]:
        """Return the records of `split`, in the index's order."""
        return [record for record in self.index.records if record.split == split]

    def list_resized_targets(self, split: Split) -> list[tuple[Size, Target]]:
        """Return the size and the target of each image of `split` after resizing.

        With a full-image pass, each is followed by the size and the target of that pass's input.
        """
        geometry, items = self.index.geometry, []
        for record in self.get_records(split):
            size = geometry.get_resized_size(record.size)
            items.append((size, record.get_target(size)))
            if geometry.full_image_scale:
                size = scale_size(size, geometry.full_image_scale)
                target = record.get_target(size)
                longer_sides = get_box_sizes(target.boxes).max(axis=1)
                items.append((size, target[longer_sides >= _MIN_FULL_IMAGE_BOX_SIDE]))
        return items

    def read_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the image in its stored bit depth, since each model has its own 8-bit mapping."""
        with self._images_file.open("rb") as file:
            file.seek(record.offset)
            return decode_pixels(file.read(record.length), record.name)

    def read_image(self, record: ImageRecord) -> np.ndarray:
        """Return the image at its original size, as 8-bit grey or BGR."""
        return convert_to_8_bits(self.read_pixels(record), self.index.depth_curve)

    def map_pixels(
        self, function: Callable[[np.ndarray], Result], records: Sequence[ImageRecord]
    ) -> list[Result]:
        """Return `function` of each record's `read_pixels`, computed on all cores."""
        weights = [math.prod(record.size) for record in records]
        return list(map_images(lambda record: function(self.read_pixels(record)), records, weights))
