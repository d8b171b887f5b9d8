"""Loading of a data directory: its images, each with its annotation and its given split."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from flawline.data.formats import dagm, given_splits, implicit_labels, masks, tables, yolo
from flawline.data.formats.format_detection import read_document
from flawline.data.formats.image_roles import ImageRoles, assign_roles
from flawline.data.formats.label_maps import read_label_maps
from flawline.data.formats.naming import parse_split_name
from flawline.data.formats.records import FileMessage, LoadedDirectory, SourceImage
from flawline.data.formats.resolver import ImageResolver
from flawline.data.formats.types import Annotation, LabelError, UnsupportedFormatError
from flawline.data.formats.unused_files import UnusedFile, inspect_unused_file, is_prediction_table
from flawline.imaging.decode import IMAGE_SUFFIXES, OTHER_IMAGE_SUFFIXES
from flawline.utils.errors import FlawlineError
from flawline.utils.files import walk_files


def load_directory(root: Path, allow_unlabelled: bool = False) -> LoadedDirectory:
    """Return the images under `root`, each with its annotation and its given splits.

    Without `allow_unlabelled`, data that states nothing about any image is an error.

    Raises:
        FlawlineError: There is no image, or a file that cannot be read may label any image.
    """
    files = list(walk_files(root))
    roles = assign_roles(files, root)
    if not roles.images:
        other_images = roles.masks + roles.instance_masks + roles.previews
        detail = f"only masks or previews, such as {other_images[0]}" if other_images else None
        raise FlawlineError(
            f"{root} holds no images ({detail or ', '.join(sorted(IMAGE_SUFFIXES))}). "
            "Set ingest.data to the directory with the images and their labels."
        )
    other_files = [path for path in files if path.suffix.lower() not in IMAGE_SUFFIXES]
    loader = _Loader(root, roles, other_files)
    # Where an export holds several formats, the first of these that annotates an image is used.
    loader.read_documents()
    loader.read_tables()
    loader.read_yolo()
    loader.read_masks()
    loader.read_splits()
    loader.inspect_unused_files()
    loader.apply_implicit_labels(allow_unlabelled)
    return loader.result


class _Loader:
    """The state of `load_directory`. Each `read_*` method consumes files from the unread ones."""

    def __init__(self, root: Path, roles: ImageRoles, files: list[Path]) -> None:
        self.root = root
        self.roles = roles
        self.resolver = ImageResolver(roles.images, root)
        self.records = {path: SourceImage(path) for path in roles.images}
        self.result = LoadedDirectory(root, self.records)
        self._unread_files = dict.fromkeys(files)  # an ordered set
        self._tagged_annotations: defaultdict[Path, list[Annotation]] = defaultdict(list)
        self._projects: list[yolo.Project] = []
        self._split_lists = given_splits.SplitLists()
        self._has_annotation_files = False

    def _list_unread_files(self, *suffixes: str) -> list[Path]:
        return [path for path in self._unread_files if path.suffix.lower() in suffixes]

    def read_documents(self) -> None:
        """Read the XML and JSON annotation files."""
        for file in self._list_unread_files(".xml", ".json"):
            try:
                if document := read_document(file):
                    self._attach_annotations(document.format_name, document.annotations)
            except LabelError as error:
                self._reject_if_related(file, error)

    def read_tables(self) -> None:
        """Read the CSV tables and DAGM's label lists."""
        annotations_by_table = []
        for file in self._list_unread_files(".csv", ".tsv", ".txt"):
            try:
                if file.suffix.lower() == ".txt":
                    if dagm.is_label_list(file):
                        self._attach_annotations("DAGM", dagm.read_annotations(file))
                elif is_prediction_table(file):
                    del self._unread_files[file]
                    self.result.add_note(file, "skipped: predictions, not labels")
                elif "submission" in file.stem.lower():
                    self._mark_submission_images(file)
                elif annotations := tables.read_annotations(file, self.resolver):
                    annotations_by_table.append(annotations)
            except LabelError as error:
                self._reject_if_related(file, error)
        for file in tables.drop_alternative_splits(annotations_by_table):
            note = "ignored its splits: another table splits its images, with more defects in train"
            self.result.add_note(file, note)
        for annotations in annotations_by_table:
            self._attach_annotations("CSV", annotations)

    def _mark_submission_images(self, file: Path) -> None:
        """A competition's submission template lists the images whose labels are withheld."""
        del self._unread_files[file]
        if unused_file := inspect_unused_file(file, self.resolver):
            for image in unused_file.images or ():
                self.records[image].pending_reason = f"{file} lists it for prediction. Label it"

    def read_yolo(self) -> None:
        """Read the YOLO label files, with the class names of their projects."""
        text_files = [
            path for path in self._list_unread_files(".txt") if not yolo.is_name_list(path)
        ]
        files = [
            path
            for path in text_files
            if self.resolver.has_image(path.stem) or yolo.has_label_rows(path)
        ]
        if not files:
            return
        self._projects = yolo.find_projects(list(self._unread_files))
        for project in self._projects:
            del self._unread_files[project.file]
        if not any(project.has_keypoints for project in self._projects):
            yolo.check_undeclared_keypoints(files)
        get_project = functools.cache(lambda path: yolo.select_project(path, self._projects))
        for file in files:
            try:
                self._attach_annotations(
                    "YOLO", [yolo.read_annotation(file, get_project(file.parent))]
                )
            except LabelError as error:
                if self.resolver.has_image(file.stem):  # otherwise it may be any table of numbers
                    self._reject_file(file, [file.stem], error)
                else:
                    description = f"possibly YOLO for a missing image ({error})"
                    self.result.unused_files.append(UnusedFile(file, description))

    def read_masks(self) -> None:
        """Read the class masks, and report instance masks and previews as unused."""
        if self.roles.masks:
            label_maps = read_label_maps(list(self._unread_files))
            for label_map in label_maps.values():
                del self._unread_files[label_map.file]
            annotations, errors = masks.read_annotations(
                self.roles.masks, self.root, self.resolver, label_maps
            )
            for file, image_names, error in errors:
                self._reject_file(file, image_names, error)
            self._attach_annotations("masks", annotations)
        if self.roles.instance_masks:
            description = "a directory of instance masks. Export the class masks as well"
            directory = self.roles.instance_masks[0].parent
            self.result.unused_files.append(UnusedFile(directory, description))
        for directory, count in Counter(path.parent for path in self.roles.previews).items():
            self.result.add_note(directory, f"skipped: {count} previews")

    def read_splits(self) -> None:
        """Set each image's splits from lists, a data.yaml or directory names."""
        files = [
            path for path in self._unread_files if given_splits.is_split_list(path, self.resolver)
        ]
        for file in files:
            del self._unread_files[file]
        self._split_lists = given_splits.read_split_lists(files, self.resolver)
        listed_splits = self._split_lists.splits
        for file, line in self._split_lists.unmatched_lines:
            self._report_missing_image(file, line, "split list")
        self.result.has_train_list = any(
            not splits.isdisjoint(("train", "trainval")) for splits in listed_splits.values()
        )
        yaml_splits = given_splits.resolve_yaml_directories(self._projects)
        get_split = functools.cache(
            lambda directory: given_splits.get_directory_split(directory, self.root, yaml_splits)
        )
        for path, record in self.records.items():
            if path in listed_splits:
                record.splits = listed_splits[path]
            elif not record.splits and (split := get_split(path.parent)):
                record.splits = {split}

    def inspect_unused_files(self) -> None:
        """Record the unread files that may hold labels, and raise for any that certainly does."""
        for file in self._unread_files:
            if unused_file := inspect_unused_file(file, self.resolver):
                if unused_file.is_annotation:
                    raise FlawlineError(unused_file.format_error())
                self.result.unused_files.append(unused_file)
            elif file.suffix.lower() in OTHER_IMAGE_SUFFIXES:
                self.result.add_note(file, "skipped: this image format is not supported")
            elif file.suffix.lower() in (".csv", ".json", ".xml"):
                self.result.add_note(file, "skipped: not a known annotation format")

    def apply_implicit_labels(self, allow_unlabelled: bool) -> None:
        """Label images by their directory, their tags and the split lists."""
        implicit_labels.mark_normal_directories(self.result)
        if not self._has_annotation_files:
            implicit_labels.apply_directory_classes(self.result, allow_unlabelled)
        implicit_labels.apply_tags(self.result, self._tagged_annotations)
        implicit_labels.mark_defect_directories(self.result)
        for file, images in self._split_lists.images_with_extra_fields.items():
            description = "a split list with more than a name per line. Save its labels as CSV"
            self.result.unused_files.append(UnusedFile(file, description, frozenset(images)))
        implicit_labels.mark_listed_labelme_images(self.result, self._split_lists.splits)

    def _report_missing_image(self, file: Path, name: str, format_name: str) -> None:
        message = (
            f"it refers to the image {name[:200]!r} ({format_name}), which does not exist. "
            "Add the image, or correct the name."
        )
        self.result.errors.append(FileMessage(file, message))

    def _reject_if_related(self, file: Path, error: LabelError) -> None:
        """Reject a file that cannot be parsed, unless it has nothing to do with the images."""
        if isinstance(error, UnsupportedFormatError) or inspect_unused_file(
            file, self.resolver, is_invalid=True
        ):
            self._reject_file(file, [file.stem], error)

    def _reject_file(self, file: Path, image_names: Sequence[str], error: LabelError) -> None:
        """Record an invalid annotation file, so that its image never becomes a good part."""
        self._has_annotation_files = True
        self._unread_files.pop(file, None)
        if not (image := self.resolver.find_image(image_names, file)):
            raise FlawlineError(f"{file}: {error}")  # it may refer to any image
        if not self.records[image].is_defective:
            self.records[image].error = f"{file}: {error}"

    def _attach_annotations(self, format_name: str, annotations: Sequence[Annotation]) -> None:
        for annotation in annotations:
            self._unread_files.pop(annotation.file, None)
            self._attach_annotation(format_name, annotation)

    def _attach_annotation(self, format_name: str, annotation: Annotation) -> None:
        """Apply `annotation` to its image's record, or report that the image is missing."""
        file = annotation.file
        names = annotation.image_names
        has_labels = annotation.objects or annotation.tags or annotation.pending_reason
        is_split_only = format_name == "CSV" and annotation.objects is None and not has_labels
        if not is_split_only:
            self._has_annotation_files = True
        if not (image := self.resolver.find_image(names, file)):
            self._report_missing_image(file, names[0], format_name)
            if has_labels or annotation.exclusion_reason:
                description = f"an annotation of the missing image {names[0]!r} ({format_name})"
                self.result.unused_files.append(UnusedFile(file, description))
            return
        record = self.records[image]
        if split := parse_split_name(annotation.subset):
            record.splits.add(split)
        if annotation.tags:
            self._tagged_annotations[image].append(annotation)
        if annotation.pending_reason:
            record.pending_reason = f"{file} {annotation.pending_reason}"
        if annotation.objects is None or (annotation.tags and not annotation.objects):
            return
        if not (existing := record.annotation):
            record.annotation = annotation
            record.format_name = format_name
        elif _are_contradictory(existing, annotation, record.format_name == format_name):
            name = os.path.relpath(existing.file, self.root)
            record.error = f"{file}: it and {name} label the same image differently. Remove one."


def _are_contradictory(first: Annotation, second: Annotation, is_same_format: bool) -> bool:
    """Formats round differently, so between two formats only good or defective is compared."""
    if is_same_format:
        return sorted(first.objects or []) != sorted(second.objects or [])
    return bool(first.objects) != bool(second.objects or second.exclusion_reason)
