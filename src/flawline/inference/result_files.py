"""Writers of inspection results: a CSV table, annotated copies, and LabelMe files for review."""

import csv
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from flawline.imaging.draw import draw_boxes, save_jpeg
from flawline.inference.results import Defect, Inspection, PartInspection
from flawline.structures.geometry import Size, get_image_size
from flawline.utils.errors import FlawlineError

# Takes an image's path, its uint8 pixels (None if it is unreadable) and its result.
ResultWriter = Callable[[str, np.ndarray | None, Inspection], None]
# Takes an image's path and result, and its part's id and result if images are grouped.
TableWriter = Callable[[str, Inspection, str | None, PartInspection | None], None]

_BOX_COLUMNS = ("x0", "y0", "x1", "y1")
_SIZE_COLUMNS = ("length_mm", "width_mm", "area_mm2")
_COLUMNS = (
    *("image", "verdict", "label", "score", *_BOX_COLUMNS, "model", "version", "error"),
    *("image_score", *_SIZE_COLUMNS, "polygon"),
    *("part", "part_verdict", "part_score", "part_error"),
)
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")


@contextmanager
def open_csv_writer(csv_path: Path) -> Iterator[TableWriter]:
    """Yield a writer that adds a row to `csv_path` for each defect, or for an image without any."""
    if csv_path.suffix.lower() != ".csv":  # `--csv *.jpg` would overwrite the first image
        raise FlawlineError(f"--csv {csv_path} does not end in .csv. Give the table's file name.")
    csv_path.parent.mkdir(parents=True, exist_ok=True)
    # Excel reads UTF-8 only after a byte order mark.
    with csv_path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(_COLUMNS)

        def write_rows(
            path: str, result: Inspection, part_id: str | None, part: PartInspection | None
        ) -> None:
            image_cells: dict[str, object] = {
                "image": path,
                "verdict": result.verdict,
                "model": result.model,
                "version": result.version,
                "error": result.error,
                "image_score": _round_cell(result.score),
            }
            if part:
                image_cells |= {
                    "part": part_id,
                    "part_verdict": part.verdict,
                    "part_score": _round_cell(part.score),
                    "part_error": part.error,
                }
            for defect_cells in list(map(_get_defect_cells, result.defects)) or [{}]:
                cells = image_cells | defect_cells
                table.writerow(_escape_formula(cells.get(column)) for column in _COLUMNS)

        yield write_rows


def _get_defect_cells(defect: Defect) -> dict[str, object]:
    """Return the cells of `defect` by column name. The polygon is a JSON list of [x, y]."""
    return {
        "label": defect.label,
        "score": _round_cell(defect.score),
        **{name: round(edge, 1) for name, edge in zip(_BOX_COLUMNS, defect.box, strict=True)},
        **{name: _round_cell(getattr(defect, name)) for name in _SIZE_COLUMNS},
        "polygon": json.dumps(np.round(defect.polygon, 1).tolist(), separators=(",", ":")),
    }


def _round_cell(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _escape_formula(cell: object) -> object:
    """Prefix text with a quote if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell


def create_annotation_writer(image_paths: Sequence[str], output_directory: Path) -> ResultWriter:
    """Return a writer that saves each of `image_paths` with its defects, as NAME.annotated.jpg."""
    output_paths = _map_output_paths(image_paths, output_directory, "--draw")

    def write_annotated_copy(path: str, image: np.ndarray | None, result: Inspection) -> None:
        if image is None:
            return
        boxes = [defect.box for defect in result.defects]
        captions = [defect.format_caption() for defect in result.defects]
        polygons = [defect.polygon for defect in result.defects if defect.is_traced]
        annotated_image = draw_boxes(image, boxes, captions, polygons)
        save_jpeg(annotated_image, Path(f"{output_paths[path]}.annotated.jpg"))

    return write_annotated_copy


def create_labelme_writer(image_paths: Sequence[str], output_directory: Path) -> ResultWriter:
    """Return a writer that copies each of `image_paths`, and adds an unreviewed LabelMe file."""
    if output_directory.exists() and any(output_directory.iterdir()):
        raise FlawlineError(
            f"--labelme {output_directory} is not empty, and may contain corrected labels. "
            "Choose a new directory."
        )
    output_paths = _map_output_paths(image_paths, output_directory, "--labelme")
    stem_counts = Counter(path.with_suffix("") for path in set(output_paths.values()))

    def write_labelme_files(path: str, image: np.ndarray | None, result: Inspection) -> None:
        if image is None:
            return
        output_path = output_paths[path]
        if stem_counts[output_path.with_suffix("")] > 1:  # a.jpg and a.png would both get a.json
            output_path = output_path.with_stem(output_path.name)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, output_path)
        document = _create_labelme_document(output_path.name, get_image_size(image), result)
        output_path.with_suffix(".json").write_text(json.dumps(document, indent=2))

    return write_labelme_files


def _create_labelme_document(
    image_name: str, image_size: Size, result: Inspection
) -> dict[str, Any]:
    # Ticking "reviewed" confirms a file that needs no correction, and enables saving it.
    flags = {"reviewed": False}
    defects = result.defects
    if result.verdict == "error":
        defects = []  # detections in a rejected image are not fit for training
        flags["not inspected"] = True  # or ingest would read a file without shapes as a good part
    shapes: list[dict[str, Any]] = [
        {
            "label": defect.label,
            "points": defect.polygon if defect.is_traced else [defect.box[:2], defect.box[2:]],
            "group_id": None,
            "description": _format_description(defect, result),
            "shape_type": "polygon" if defect.is_traced else "rectangle",
            "flags": {},
        }
        for defect in defects
    ]
    return {
        # Ingest rejects this version, which LabelMe replaces when it saves the file.
        "version": "5.5.0+unreviewed",
        "flags": flags,
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": image_size[1],
        "imageWidth": image_size[0],
    }


def _format_description(defect: Defect, result: Inspection) -> str:
    description = f"model-labelled by {result.model}, score {defect.score:.2f}"
    if defect.length_mm is None:
        return description
    sizes = ", ".join(f"{name} {getattr(defect, name):.4g}" for name in _SIZE_COLUMNS)
    return f"{description}, {sizes}"


def _map_output_paths(
    image_paths: Sequence[str], output_directory: Path, option_name: str
) -> dict[str, Path]:
    """Return each image's path in `output_directory`, with subdirectories so that none collide."""
    absolute_paths = {path: Path(os.path.abspath(path)) for path in image_paths}
    input_directories = {path.parent for path in absolute_paths.values()}
    if output_directory.resolve() in {directory.resolve() for directory in input_directories}:
        raise FlawlineError(
            f"{option_name} {output_directory} contains input images. Choose a separate directory."
        )
    common_root = os.path.commonpath(input_directories)
    return {
        path: output_directory / absolute_path.relative_to(common_root)
        for path, absolute_path in absolute_paths.items()
    }
