"""The splits that the data specifies, through lists, a data.yaml or directory names."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flawline.data.formats.documents import read_lines
from flawline.data.formats.naming import parse_split_name
from flawline.data.formats.resolver import ImageResolver
from flawline.data.formats.types import LabelError
from flawline.data.formats.yolo import Project
from flawline.utils.errors import FlawlineError

_OTHER_VOC_TASKS = ("Action", "Layout", "Segmentation")


@dataclass
class SplitLists:
    """The content of split lists such as `train.txt`.

    Attributes:
        splits: The split names by image.
        unmatched_lines: The list file and the text of each line that names no image.
        images_with_extra_fields: By list file, the images whose line continues after the name,
            for example with a class id.
    """

    splits: defaultdict[Path, set[str]] = field(default_factory=lambda: defaultdict(set))
    unmatched_lines: list[tuple[Path, str]] = field(default_factory=list)
    images_with_extra_fields: defaultdict[Path, set[Path]] = field(
        default_factory=lambda: defaultdict(set)
    )


def is_split_list(file: Path, resolver: ImageResolver) -> bool:
    """Return whether `file` is a text file named after a split, and not after an image."""
    is_named_after_split = file.suffix.lower() == ".txt" and bool(parse_split_name(file.stem))
    return is_named_after_split and not resolver.has_image(file.stem)


def read_split_lists(files: Sequence[Path], resolver: ImageResolver) -> SplitLists:
    """Read the lists in `files`. Those of other VOC tasks count only if there is no other."""
    lists = SplitLists()
    detection_files = [path for path in files if path.parent.name not in _OTHER_VOC_TASKS]
    for file in detection_files or files:
        try:
            lines = read_lines(file)
        except LabelError as error:
            raise FlawlineError(f"{file}: {error}") from None
        for line in filter(None, lines):
            # A mask's path or a class id may follow the image's name.
            if not (image := resolver.find_image([line.strip('"'), line.split()[0]], file)):
                lists.unmatched_lines.append((file, line))
                continue
            lists.splits[image].add(parse_split_name(file.stem) or "")
            if not resolver.has_image(line.strip('"')):
                lists.images_with_extra_fields[file].add(image)
    return lists


def resolve_yaml_directories(projects: Sequence[Project]) -> dict[Path, str]:
    """Map directories to splits. A path's prefix is often wrong, so its longest suffix is used."""
    directories: dict[Path, str] = {}
    for project in projects:
        for split, value in project.splits.items():
            for text in value if isinstance(value, list) else [value]:
                components = str(text).replace("\\", "/").split("/")
                parts = [part for part in components if part not in ("", "..")]
                paths = (
                    project.file.parent.joinpath(*parts[start:]) for start in range(len(parts))
                )
                if directory := next(filter(Path.is_dir, paths), None):
                    directories.setdefault(directory, split)
    return directories if len(directories) > 1 else {}  # one shared directory is not a split


def get_directory_split(directory: Path, root: Path, yaml_splits: dict[Path, str]) -> str | None:
    """Return the split of `directory` from `yaml_splits`, or else from a name in its path."""
    by_yaml = (yaml_splits.get(ancestor) for ancestor in (directory, *directory.parents))
    by_name = map(parse_split_name, reversed(directory.relative_to(root).parts))
    return next(filter(None, by_yaml), None) or next(filter(None, by_name), None)
