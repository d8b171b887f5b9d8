"""Recognition of files that no reader used, but that may hold annotations."""

import re
from dataclasses import dataclass
from pathlib import Path

from flawline.data.formats.documents import read_prefix
from flawline.data.formats.resolver import ImageResolver

_UNKNOWN_TABLE = (
    "a CSV table without known columns. Add a header with `image`, and with `label`, "
    "`EncodedPixels` or `xmin`, `ymin`, `xmax` and `ymax`"
)
_EXPORT_REMEDY = "Export the labels as COCO, Pascal VOC, YOLO or CSV"
_TEXT_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), _UNKNOWN_TABLE),
    ".json": f"JSON of an unknown annotation format. {_EXPORT_REMEDY}",
    ".xml": f"XML of an unknown annotation format. {_EXPORT_REMEDY}",
    ".txt": f"text of an unknown annotation format. {_EXPORT_REMEDY}",
    **dict.fromkeys((".yaml", ".yml"), f"YAML of an unknown annotation format. {_EXPORT_REMEDY}"),
    **dict.fromkeys((".jsonl", ".ndjson", ".manifest"), f"JSON Lines. {_EXPORT_REMEDY}"),
}
_BINARY_FORMATS = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet workbook. Save it as CSV UTF-8"),
    **dict.fromkeys((".npy", ".npz"), "a NumPy array. Save masks as PNG"),
    **dict.fromkeys((".tfrecord", ".record"), f"a TFRecord file. {_EXPORT_REMEDY}"),
    ".mat": f"a MATLAB file. {_EXPORT_REMEDY}",
    ".parquet": "a Parquet table. Save it as CSV",
}
_ANNOTATION_NAME = re.compile(
    r"(?<![a-z])(annotations?|anno|labels?|instances|coco|gt|ground.?truth|masks?|b?box(es)?)"
    r"(?![a-z])",
    re.I,
)
_SHAPE_WORD = re.compile(
    r"(?<![a-z])(b?box(es)?|bndbox|x_?min|x1|polygons?|points|regions?|segmentation|rle|shapes"
    r"|annotations?|labels?|defects?)(?![a-z])",
    re.I,
)
_KNOWN_DOCUMENT = re.compile(r'"(images|annotations|shapes|outputs)"\s*:|<(annotations?|doc)\b')


@dataclass(frozen=True)
class UnusedFile:
    """A file that no reader used, and that may hold labels.

    Attributes:
        path: The file or directory.
        description: Its format and the remedy, as a continuation of "it is".
        images: The images that it names, or None if it may refer to any image.
        is_annotation: Whether it certainly holds labels, which stops ingest.
    """

    path: Path
    description: str
    images: frozenset[Path] | None = None
    is_annotation: bool = False

    def format_error(self) -> str:
        """Return the message with which this file stops ingest."""
        return (
            f"{self.path} may hold labels, but is not read: it is {self.description}. "
            "If it holds no labels, move it out of the data."
        )


def is_prediction_table(file: Path) -> bool:
    """Return whether `file` was written by `flawline predict --csv`."""
    header = set(re.findall(r"\w+", read_prefix(file).partition("\n")[0]))
    return {"verdict", "score", "model"} <= header


def inspect_unused_file(
    file: Path, resolver: ImageResolver, is_invalid: bool = False
) -> UnusedFile | None:
    """Return None if `file` is unrelated to the images. `is_invalid` means that parsing failed."""
    suffix = file.suffix.lower()
    if suffix in _BINARY_FORMATS:
        return UnusedFile(file, _BINARY_FORMATS[suffix])
    if suffix not in _TEXT_FORMATS or "ImageSets" in file.parts:
        return None
    text = read_prefix(file)
    description = _TEXT_FORMATS[suffix]
    if sidecar_images := resolver.list_candidates(file.stem):
        return UnusedFile(file, description, frozenset(sidecar_images))
    names = {field.strip() for field in re.split(r"[\"',;|<>\t\r\n]", text)}
    if suffix in (".txt", ".csv", ".tsv", ".yaml", ".yml"):  # unquoted, possibly space-separated
        names.update(re.findall(r"(?m)^[\s-]*([^\s:]+)", text))
    images = frozenset(
        image
        for name in names
        if not re.fullmatch(r"[1-9]\d*|.{0,2}", name)  # such values match a stem by chance
        for image in resolver.list_candidates(name)
    )
    has_annotation_name = bool(_ANNOTATION_NAME.search(file.stem))
    signature = _SHAPE_WORD if description == _UNKNOWN_TABLE else _KNOWN_DOCUMENT
    if is_invalid and (images or has_annotation_name or signature.search(text)):
        return UnusedFile(file, description, is_annotation=True)
    if images:
        is_annotation = suffix != ".txt" and bool(_SHAPE_WORD.search(text))
        return UnusedFile(file, description, images, is_annotation)
    has_records = len(re.findall(r"\d+", text[:1000])) >= 8
    if has_records and has_annotation_name:
        return UnusedFile(file, description)
    return None
