"""Reading, validating and splitting a data directory, for `flawline check` and for ingest."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flawline.config.params import IngestParams
from flawline.data.dataset import SPLITS, Split
from flawline.data.formats.loader import load_directory
from flawline.data.formats.records import LoadedDirectory, SourceImage
from flawline.data.ingest.class_names import check_class_names, find_similar_names
from flawline.data.ingest.groups import assign_part_ids, find_split_edges
from flawline.data.ingest.missing_labels import get_missing_labels_error
from flawline.data.ingest.splits import assign_splits
from flawline.data.ingest.validation import ValidatedImage, validate_image
from flawline.data.split_manifest import Assignment
from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import map_images

_MAX_ERROR_FRACTION = 0.05  # a higher fraction indicates a broken export, not a few broken files
_MAX_LISTED_ERRORS = 5


class ScanMessage(NamedTuple):
    """A message about the file with the path `name` inside the data directory."""

    name: str
    text: str


@dataclass
class DatasetScan:
    """The result of `scan_dataset`.

    Attributes:
        root: The data directory.
        formats: The number of images by annotation format.
        images: Every valid image, including those that are excluded from the splits.
        part_ids: Each image's `ImageRecord.part_id`.
        split_groups: Each image's `ImageRecord.split_group`.
        splits: The split by index in `images`. Excluded images are absent.
        leak_counts: By split, the number of images that it lost to an earlier split.
        errors: The files that cannot be used.
        notes: All other findings.
        blocking_error: Why the data or a setting must be corrected before ingest, or None.
    """

    root: Path
    formats: dict[str, int]
    images: list[ValidatedImage] = field(default_factory=list)
    part_ids: list[str | None] = field(default_factory=list)
    split_groups: list[int] = field(default_factory=list)
    splits: dict[int, Split] = field(default_factory=dict)
    leak_counts: Counter[str] = field(default_factory=Counter)
    errors: list[ScanMessage] = field(default_factory=list)
    notes: list[ScanMessage] = field(default_factory=list)
    blocking_error: str | None = None

    @property
    def classes(self) -> list[str]:
        """The sorted class names of the images in any split."""
        return sorted({name for index in self.splits for name, _ in self.images[index].objects})

    def get_split_indices(self, split: Split) -> list[int]:
        """Return the indices in `images` of the images in `split`."""
        return [index for index, image_split in self.splits.items() if image_split == split]

    def get_relative_name(self, path: Path) -> str:
        """Return `path` relative to `root`, escaped so that it can be stored in JSON."""
        name = path.as_posix().removeprefix(self.root.as_posix().rstrip("/") + "/")
        return escape_unprintable("." if path == self.root else name)

    def get_untrainable_reason(self) -> str | None:
        """Return why valid data is insufficient for training, or None if it suffices."""
        # By split, whether it has defective images (True) and good ones (False).
        kinds: dict[str, set[bool]] = {
            split: {bool(self.images[index].objects) for index in self.get_split_indices(split)}
            for split in SPLITS
        }
        remedy = "or, if the data specifies its splits, set ingest.given_splits to false."
        for split in SPLITS:
            if not kinds[split]:
                reason = f"The {split} split has no labelled defect and no good image"
                if leak_count := self.leak_counts[split]:
                    reason += f" after excluding {leak_count} images of parts in other splits"
                return f"{reason}. Provide at least three good parts or three of a class {remedy}"
        for name, other_name in (("train", "val"), ("val", "train")):
            if True not in kinds[name] and False not in kinds[other_name]:
                return (
                    f"The {name} split has no labelled defect, which requires good images in both "
                    f"train and val, but {other_name} has none. Add good parts {remedy}"
                )
        return None


def escape_unprintable(text: str) -> str:
    """Return `text` with escapes for the surrogates that stand for non-UTF-8 bytes in a path."""
    return text.encode(errors="backslashreplace").decode()


def scan_dataset(root: Path, params: IngestParams, assignment: Assignment) -> DatasetScan:
    """Read, validate and split the data in `root`.

    `assignment` holds the splits of earlier runs, and receives those of new images.
    """
    directory = load_directory(root, allow_unlabelled=params.unlabelled == "good")
    scan = DatasetScan(root, directory.count_formats())
    for path, text in directory.notes:
        scan.notes.append(ScanMessage(scan.get_relative_name(path), text))
    for path, text in directory.errors:
        scan.errors.append(ScanMessage(scan.get_relative_name(path), f"{path}: {text}"))
    check_class_names(directory.collect_class_names(), params.classes)

    scan.blocking_error = get_missing_labels_error(directory, params.unlabelled)
    _validate_images(scan, _select_records(scan, directory, params), params)
    if scan.images:
        _split_images(scan, params, assignment)
        _exclude_unproven_good_parts(scan, directory)
    if len(scan.errors) > _MAX_ERROR_FRACTION * len(directory.records):
        examples = "".join(f"\n  {error.text}" for error in scan.errors[:_MAX_LISTED_ERRORS])
        scan.blocking_error = (
            f"{len(scan.errors)} files cannot be used, and the limit is {_MAX_ERROR_FRACTION:.0%} "
            f"of the {len(directory.records)} images. `flawline check` lists them all.{examples}"
        )
    for first, second in find_similar_names(scan.classes):
        text = (
            f"the classes {first!r} and {second!r} have similar names: kept both; to merge them, "
            f"set ingest.classes to {{{second!r}: {first!r}}}"
        )
        scan.notes.insert(0, ScanMessage(".", text))
    return scan


def _select_records(
    scan: DatasetScan, directory: LoadedDirectory, params: IngestParams
) -> list[SourceImage]:
    """Return the images to use, and add a note to `scan` for each of the others."""
    selected_records = []
    for record in directory.records.values():
        if not params.given_splits:
            record.splits = set()
        if record.pending_reason and not record.error:
            text = f"skipped: {record.pending_reason}"
        elif record.is_unlabelled and params.unlabelled != "good":
            text = "skipped: no labels"
        elif directory.has_train_list and params.given_splits and not record.splits:
            text = "excluded: in no split list"
        else:
            selected_records.append(record)
            continue
        name = scan.get_relative_name(record.path)
        scan.notes.append(ScanMessage(name, text.replace(f"{scan.root}/", "")))
    return selected_records


def _validate_images(scan: DatasetScan, records: list[SourceImage], params: IngestParams) -> None:
    """Validate `records` on all cores, and add each to `scan.images` or to `scan.errors`."""

    def try_validate(record: SourceImage) -> ValidatedImage | FlawlineError:
        try:
            return validate_image(record, scan.get_relative_name(record.path), params.classes)
        except FlawlineError as error:
            return error

    file_sizes = [os.path.getsize(record.path) if record.path.exists() else 0 for record in records]
    for record, result in zip(records, map_images(try_validate, records, file_sizes), strict=True):
        if isinstance(result, FlawlineError):
            scan.errors.append(ScanMessage(scan.get_relative_name(record.path), str(result)))
        else:
            scan.images.append(result)
            scan.notes += [ScanMessage(result.name, action) for action in result.actions]


def _split_images(scan: DatasetScan, params: IngestParams, assignment: Assignment) -> None:
    """Set the part id, the split group and the split of each of `scan.images`."""
    scan.part_ids = assign_part_ids(scan.images, params.group_by)
    edges = find_split_edges(scan.images, scan.part_ids)
    result = assign_splits(scan.images, edges, params, assignment)
    scan.split_groups = result.groups
    scan.splits = result.splits
    scan.leak_counts = result.leak_counts
    scan.notes += [ScanMessage(scan.images[index].name, text) for index, text in result.notes]


def _exclude_unproven_good_parts(scan: DatasetScan, directory: LoadedDirectory) -> None:
    """Remove images without boxes from their split where there is evidence of a defect."""
    defective_by_group: defaultdict[int, list[ValidatedImage]] = defaultdict(list)
    for image, group in zip(scan.images, scan.split_groups, strict=True):
        if image.objects:
            defective_by_group[group].append(image)
    for index, image in enumerate(scan.images):
        record = directory.records[image.path]
        reason = record.annotation.exclusion_reason if record.annotation else None
        if record.is_unlabelled:  # a preview or a copy, which ingest.unlabelled would make good
            for original in defective_by_group[scan.split_groups[index]]:
                name_pattern = rf"{re.escape(original.path.stem)}(?!\d)"
                if re.match(name_pattern, image.path.stem) or original.digest == image.digest:
                    reason = (
                        f"{image.path} is an unlabelled copy or preview of {original.path}, which "
                        "has defects. Move it out of the data."
                    )
        if reason and not image.objects:
            scan.splits.pop(index, None)
            scan.errors.append(ScanMessage(image.name, reason))
