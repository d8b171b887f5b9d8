"""YOLO and Darknet: one text file per image, with the class names in a separate file."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flawline.config.files import read_mapping
from flawline.data.formats.documents import read_lines, read_prefix
from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.shapes import create_polygon_shape
from flawline.data.formats.types import (
    MAX_RELATIVE_COORDINATE,
    Annotation,
    LabelError,
    Shape,
    parse_class_name,
    parse_float,
)
from flawline.utils.errors import FlawlineError

_NAME_LISTS = ("classes.txt", "labels.txt")
_KEYPOINT_MARGIN = 0.01  # by which a key point may lie outside its box
_MAX_SAMPLED_FILES = 200
_NUMBER = r"[ \t]+-?[\d.]+(?:e-?\d+)?"
_ROW = re.compile(rf"\s*\d+(?:\.0+)?(?:{_NUMBER}){{4}}")
_OTHER_ROW_FORMATS = {
    "KITTI": re.compile(rf"[^\W\d]\S*(?:{_NUMBER}){{14,15}}"),
    "DOTA": re.compile(rf"imagesource:.*|[\d.]+(?:{_NUMBER}){{7}}\s+[^\W\d].*"),
}


@dataclass(frozen=True)
class Project:
    """The content of a data.yaml or a list of class names."""

    file: Path
    names: dict[int, str]
    has_keypoints: bool = False
    splits: dict[str, Any] = field(default_factory=dict)  # one or more directories per split

    @property
    def is_yaml(self) -> bool:
        """Whether the project is a data.yaml, which takes precedence over a list."""
        return self.file.suffix.lower() in (".yaml", ".yml")


def is_name_list(path: Path) -> bool:
    """Return whether `path` is named like a list of class names."""
    return path.name.lower() in _NAME_LISTS or path.suffix.lower() in (".names", ".labels")


def has_label_rows(file: Path) -> bool:
    """Return whether `file` starts with a class id and at least four numbers."""
    return bool(_ROW.match(read_prefix(file)))


def find_projects(files: Sequence[Path]) -> list[Project]:
    """Return a project for each list of class names and each data.yaml among `files`."""
    projects = []
    for path in files:
        try:
            if is_name_list(path):
                lines = enumerate(read_lines(path))
                projects.append(Project(path, {index: name for index, name in lines if name}))
            elif path.suffix.lower() in (".yaml", ".yml") and "names" in read_prefix(path):
                projects += _parse_yaml(path, read_mapping(path))
        except (LabelError, ValueError, AttributeError) as error:
            raise FlawlineError(f"{path} has no readable class names: {error}") from None
    return projects


def _parse_yaml(path: Path, values: dict[str, Any]) -> list[Project]:
    if not (names := values.get("names")):
        return []
    pairs = enumerate(names) if isinstance(names, list) else names.items()
    splits = {key: values[key] for key in ("train", "val", "test") if values.get(key)}
    names_by_id = {int(key): parse_class_name(name) for key, name in pairs}
    return [Project(path, names_by_id, "kpt_shape" in values, splits)]


def select_project(directory: Path, projects: Sequence[Project]) -> Project | None:
    """Select the project nearest to `directory`: each split may number its classes differently."""

    def compute_rank(project: Project) -> tuple[int, bool, bool]:
        common = Path(os.path.commonpath([directory, project.file.parent]))
        return len(common.parts), common == project.file.parent, project.is_yaml

    best_project = max(projects, key=compute_rank, default=None)
    for project in projects:
        if (
            best_project
            and compute_rank(project) == compute_rank(best_project)
            and project.names != best_project.names
        ):
            raise FlawlineError(
                f"{best_project.file} and {project.file} could both name the classes of "
                f"{directory}, and they differ. Put the correct file into that directory."
            )
    return best_project


def check_undeclared_keypoints(files: Sequence[Path]) -> None:
    """Raise if most long rows in `files` are boxes with key points, which parse as polygons."""
    rows = [
        (file, [float(value) for value in line.split()[1:]])
        for file in files[:: 1 + len(files) // _MAX_SAMPLED_FILES]
        for line in read_prefix(file).splitlines()
        if re.fullmatch(r"\s*\d+(?:\s+\d+(?:\.\d*)?(?:e-\d+)?){6,}\s*", line)
    ]
    matches = [file for file, values in rows if _has_keypoints(values)]
    if 2 * len(matches) > len(rows):
        raise FlawlineError(
            f"{matches[0]} looks like YOLO pose: a box followed by key points. Add a data.yaml "
            "with `names` and `kpt_shape` to read the boxes."
        )


def _has_keypoints(values: list[float]) -> bool:
    """Return whether a row's `values` after the class id are a box followed by key points."""
    x, y, width, height, *keypoints = values

    def is_inside(point_x: float, point_y: float) -> bool:
        return max(abs(point_x - x) - width / 2, abs(point_y - y) - height / 2) <= _KEYPOINT_MARGIN

    if (
        len(keypoints) % 3 == 0 and set(keypoints[2::3]) <= {0, 1, 2} and 2 in keypoints
    ):  # visibility flags
        return True
    # In a polygon, (width, height) would be the second vertex, and near the others.
    return all(map(is_inside, keypoints[::2], keypoints[1::2])) and not is_inside(width, height)


def read_annotation(file: Path, project: Project | None) -> Annotation:
    """Return the annotation in `file`. Without a `project`, class ids serve as names."""
    annotation = Annotation(file, [file.stem], [], is_relative=True)
    for line_number, line in enumerate(read_lines(file), 1):
        if not line:
            continue
        try:
            annotation.add_object(*_parse_row(line.split(), project))
        except LabelError as error:
            for name, pattern in _OTHER_ROW_FORMATS.items():
                if pattern.fullmatch(line):
                    raise LabelError(
                        f"this is {name}, which is not supported. Export it as YOLO or COCO."
                    ) from None
            raise LabelError(f"line {line_number}: {error}") from None
    return annotation


def _parse_row(fields: list[str], project: Project | None) -> tuple[str, Shape]:
    """Return the class name and the shape of a row with a box or a polygon."""
    label, *values = (parse_float(text, "value") for text in fields)
    if project and project.has_keypoints:
        values = values[:4]
    if label < 0 or label % 1 or len(values) < 4:
        raise LabelError("this is not YOLO. Write a class id, then a box or a polygon.")
    if max(map(abs, values)) > MAX_RELATIVE_COORDINATE:
        raise LabelError(
            f"the values look like pixels: one is {max(values, key=abs):g}, and the limit is "
            f"{MAX_RELATIVE_COORDINATE}. Divide them by the image's size."
        )
    if project and label not in project.names:
        raise LabelError(f"class {label:g} is not in {project.file}. Add its name there.")
    name = project.names[int(label)] if project else str(int(label))
    points = list(zip(values[::2], values[1::2], strict=False))  # an odd last value is a confidence
    if len(points) > 2:
        return name, create_polygon_shape([points])
    (x, y), (width, height) = points
    corners = [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]
    return name, Shape(convert_points_to_box(corners))
