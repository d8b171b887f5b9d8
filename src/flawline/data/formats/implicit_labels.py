"""Labels that follow from directory names, image-level tags and split lists, not from shapes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from flawline.data.formats.format_detection import LABELME
from flawline.data.formats.image_roles import are_masks
from flawline.data.formats.naming import (
    PathParts,
    classify_directories,
    infer_directory_classes,
    is_defective_name,
    is_image_directory_name,
)
from flawline.data.formats.records import LoadedDirectory, SourceImage
from flawline.data.formats.types import Annotation, LabelledBox
from flawline.utils.errors import FlawlineError

_SUPPORTED_FORMATS = (
    "Pascal VOC, YOLO, COCO, LabelMe, CVAT, Label Studio, Colabeler, CSV, masks or one directory "
    "per class"
)
_MIN_GAP_PROBABILITY = 0.001


def _group_by_directory(data: LoadedDirectory) -> dict[PathParts, list[SourceImage]]:
    members: defaultdict[Path, list[SourceImage]] = defaultdict(list)
    for path, record in data.records.items():
        members[path.parent].append(record)
    return {path.relative_to(data.root).parts: records for path, records in members.items()}


def _label_whole_image(record: SourceImage, file: Path, names: list[str], format_name: str) -> None:
    objects = [LabelledBox(name, (0, 0, 1, 1)) for name in names]
    record.annotation = Annotation(file, [], objects, is_relative=True)
    record.format_name = format_name


def mark_normal_directories(data: LoadedDirectory) -> None:
    """Set `is_marked_normal` on the images in directories such as `good` or `OK`."""
    directories = _group_by_directory(data)
    for parts, is_normal in classify_directories(directories).items():
        for record in directories[parts]:
            record.is_marked_normal = bool(is_normal)


def apply_directory_classes(data: LoadedDirectory, allow_unlabelled: bool) -> None:
    """Use directory names as classes.

    Raises:
        FlawlineError: Labels may lie elsewhere, or there are none and `allow_unlabelled` is false.
    """
    if data.unused_files:
        raise FlawlineError(data.unused_files[0].format_error())
    if all(record.is_marked_normal for record in data.records.values()):
        return
    directories = _group_by_directory(data)
    classes = infer_directory_classes(directories)
    if not classes and not allow_unlabelled:
        raise FlawlineError(
            f"{data.root} holds {len(data.records)} images and no labels. "
            f"Add them as {_SUPPORTED_FORMATS}. To start from good parts alone, move the images "
            "into a subdirectory named `good`, or set ingest.unlabelled to good."
        )
    paths = [[record.path for record in records] for records in directories.values()]
    masks = list(filter(are_masks, paths))
    if 0 < len(masks) < len(paths):
        raise FlawlineError(
            f"{masks[0][0].parent} holds masks whose names match no image. Give each mask its "
            "image's name, or move the directory out of the data."
        )
    if not classes:
        return
    for parts, name in classes.items():
        for record in directories[parts]:
            if not record.is_marked_normal:
                _label_whole_image(record, record.path, [name], "a directory per class")
    note = "no label files: each directory is a class, and each box a whole image"
    if not any(record.is_marked_normal for record in data.records.values()):
        note += "; if one holds good parts, set ingest.classes to {NAME: null}"
    data.add_note(data.root, note)


def apply_tags(
    data: LoadedDirectory, tagged_annotations: Mapping[Path, Sequence[Annotation]]
) -> None:
    """Use a classification table's labels as whole-image boxes, if no image has a real box.

    Any other image with a defect tag and no box becomes pending.
    """
    has_boxes = any(record.is_defective for record in data.records.values())
    for path, annotations in tagged_annotations.items():
        record = data.records[path]
        source = annotations[0]
        if record.is_defective or record.pending_reason:
            continue
        tags = list(dict.fromkeys(tag for annotation in annotations for tag in annotation.tags))
        if source.tags_are_classes and not has_boxes and record.is_unlabelled:
            _label_whole_image(record, source.file, tags, "CSV")
        else:
            record.pending_reason = (
                f"{source.file} labels it {tags[0]!r}, but no box or mask marks a defect. "
                "Add one, or remove that label"
            )


def mark_defect_directories(data: LoadedDirectory) -> None:
    """Make unlabelled images pending in directories such as `NG`, or `crack` beside `good`."""
    directories = _group_by_directory(data)
    for parts, is_normal in classify_directories(directories).items():
        if is_normal is not False:
            continue
        records = directories[parts]
        has_only_defects = all(record.is_defective for record in records if record.annotation)
        if any(map(is_defective_name, parts)) or (
            has_only_defects and not is_image_directory_name(parts[-1])
        ):
            for record in [record for record in records if record.is_unlabelled]:
                record.pending_reason = (
                    f"its directory {parts[-1]!r} is for defective parts, but it has no box or "
                    "mask. Add one, or move a good part to a directory named `good`"
                )


def mark_listed_labelme_images(data: LoadedDirectory, listed_paths: Collection[Path]) -> None:
    """Accept listed images without a file as good parts, in a complete LabelMe data set only.

    LabelMe writes no file for an image without shapes, so there a split list is the only record
    of a good part. Any sign of missing files leaves those images unlabelled.
    """
    listed_records = [record for path, record in data.records.items() if path in listed_paths]
    if (
        data.count_formats().keys() != {LABELME}
        or data.unused_files
        or any(record.annotation and not record.is_defective for record in listed_records)
        or _has_trailing_gap(listed_records)
    ):
        return
    if unlabelled_records := [record for record in listed_records if record.is_unlabelled]:
        for record in unlabelled_records:
            record.is_marked_normal = True
        note = f"took {len(unlabelled_records)} listed images without a LabelMe file as good parts"
        data.add_note(data.root, note)


def _has_trailing_gap(records: Sequence[SourceImage]) -> bool:
    """Return whether annotations end improbably early in name order, as in a partial copy."""
    indices = [index for index, record in enumerate(records) if record.annotation]
    if not indices:
        return True
    unlabelled_fraction = 1 - len(indices) / (indices[-1] + 1)
    return unlabelled_fraction ** (len(records) - 1 - indices[-1]) < _MIN_GAP_PROBABILITY
