"""Detection of an XML or JSON file's annotation format from its content."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from flawline.data.formats import coco, colabeler, cvat, label_studio, labelme, voc
from flawline.data.formats.documents import read_json, read_xml
from flawline.data.formats.types import Annotation, LabelError, UnsupportedFormatError

LABELME = "LabelMe"


class ParsedDocument(NamedTuple):
    """The annotations in one file, and the name of its format."""

    format_name: str
    annotations: list[Annotation]


class _Format(NamedTuple):
    name: str
    read: Callable[[Path, Any], list[Annotation]] | None = None  # None: recognized, not supported


_LABEL_STUDIO = _Format("Label Studio", label_studio.read_annotations)
_FORMATS_BY_ROOT_TAG = {
    "annotation": _Format("Pascal VOC", voc.read_annotations),
    "annotations": _Format("CVAT", cvat.read_annotations),
    "doc": _Format("Colabeler", colabeler.read_xml),
}
_FORMATS_BY_KEYS = [
    ({"shapes"}, _Format(LABELME, labelme.read_annotations)),
    ({"images", "annotations", "categories"}, _Format("COCO", coco.read_annotations)),
    ({"outputs", "labeled"}, _Format("Colabeler", colabeler.read_json)),
    ({"items", "categories"}, _Format("Datumaro JSON")),
    ({"objects", "size", "tags"}, _Format("Supervisely JSON")),
    ({"_via_img_metadata"}, _Format("VGG Image Annotator JSON")),
    ({"asset", "regions"}, _Format("VoTT JSON")),
]
_FORMATS_BY_ITEM_KEYS = [  # the keys of the first item of a list or mapping
    ({"data", "annotations"}, _LABEL_STUDIO),
    ({"annotation_id"}, _Format("Label Studio's JSON-MIN")),
    ({"image", "annotations"}, _Format("CreateML JSON")),
    ({"imagefilename"}, _Format("CreateML JSON")),
    ({"filename", "regions"}, _Format("VGG Image Annotator JSON")),
    ({"shapes", "tracks"}, _Format("a CVAT backup")),
]


def read_document(file: Path) -> ParsedDocument | None:
    """Parse an XML or JSON file. Returns None if its format is unknown or it has no image.

    Raises:
        LabelError: The file is invalid, or its format is recognized but not supported.
    """
    document: Any
    if file.suffix.lower() == ".xml":
        document = read_xml(file)
        file_format = _FORMATS_BY_ROOT_TAG.get(document.tag)
    else:
        document, file_format = _detect_json_format(read_json(file))
    if not file_format:
        return None
    if not file_format.read:
        remedy = "JSON" if file_format.name.startswith(_LABEL_STUDIO.name) else "COCO or Pascal VOC"
        raise UnsupportedFormatError(
            f"this is {file_format.name}, which is not supported. Export it as {remedy}."
        )
    try:
        annotations = file_format.read(file, document)
        for annotation in annotations:
            names = [*annotation.image_names, annotation.subset]
            if not all(isinstance(name, str) for name in names):
                raise TypeError("an image's name is not a string")
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise LabelError(
            f"it is not valid {file_format.name} ({cause}). Export it again."
        ) from None
    return ParsedDocument(file_format.name, annotations) if annotations else None


def _detect_json_format(document: Any) -> tuple[Any, _Format | None]:
    """Return the document, as a list if its format has one item per image, and that format."""

    def match_keys(item: Any, signatures: list[tuple[set[str], _Format]]) -> _Format | None:
        keys = item.keys() if isinstance(item, dict) else set()
        return next((file_format for required, file_format in signatures if required <= keys), None)

    if isinstance(document, dict):
        if file_format := match_keys(document, _FORMATS_BY_KEYS):
            return document, file_format
        is_single_item = match_keys(document, _FORMATS_BY_ITEM_KEYS)
        document = [document] if is_single_item else list(document.values())
    first_item = document[0] if isinstance(document, list) and document else None
    return document, match_keys(first_item, _FORMATS_BY_ITEM_KEYS)
