"""The result of loading a data directory."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flawline.data.formats.types import Annotation
from flawline.data.formats.unused_files import UnusedFile


class FileMessage(NamedTuple):
    """A note or an error about the file or directory at `path`."""

    path: Path
    text: str


@dataclass
class SourceImage:
    """An image file and what the data states about it, before the image is decoded.

    Attributes:
        path: The image file.
        annotation: Its annotation, whose `objects` are never None.
        format_name: The format of `annotation`.
        is_marked_normal: Whether it is a good part if it has no annotation.
        splits: Those of train, val, test and trainval that the data assigns it to.
        error: Why its annotation is invalid.
        pending_reason: Why it is neither usable nor possibly a good part.
    """

    path: Path
    annotation: Annotation | None = None
    format_name: str = ""
    is_marked_normal: bool = False
    splits: set[str] = field(default_factory=set)
    error: str | None = None
    pending_reason: str | None = None

    @property
    def is_defective(self) -> bool:
        """Whether the annotation has a box."""
        return bool(self.annotation and self.annotation.objects)

    @property
    def is_unlabelled(self) -> bool:
        """Whether the data states nothing about the image, so `ingest.unlabelled` applies."""
        return not (self.annotation or self.is_marked_normal or self.error or self.pending_reason)


@dataclass
class LoadedDirectory:
    """The result of `load_directory`.

    Attributes:
        root: The data directory.
        records: The camera images, by path.
        has_train_list: Whether a split list names the training images.
        errors: Annotations and list lines that match no image.
        unused_files: Unread files that may hold missing labels.
        notes: Messages for the audit.
    """

    root: Path
    records: dict[Path, SourceImage]
    has_train_list: bool = False
    errors: list[FileMessage] = field(default_factory=list)
    unused_files: list[UnusedFile] = field(default_factory=list)
    notes: list[FileMessage] = field(default_factory=list)

    def add_note(self, path: Path, text: str) -> None:
        """Add a message about `path` for the audit."""
        self.notes.append(FileMessage(path, text))

    def count_formats(self) -> dict[str, int]:
        """Return the number of annotated images by format name."""
        format_names = (record.format_name for record in self.records.values())
        return dict(Counter(filter(None, format_names)))

    def collect_class_names(self) -> set[str]:
        """Return the class names of all boxes."""
        annotations = filter(None, (record.annotation for record in self.records.values()))
        return {name for annotation in annotations for name, _ in annotation.objects or []}
