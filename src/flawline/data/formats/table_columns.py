"""The header of a CSV annotation table, and the role of each column."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from flawline.data.formats.documents import read_text
from flawline.data.formats.types import LabelError
from flawline.utils.limits import MAX_LABEL_BYTES

# Column names without case or punctuation, in order of preference.
IMAGE_AND_CLASS_COLUMN = "imageidclassid"  # values such as a.jpg_3
IMAGE_COLUMNS = (
    *("imagepath", "imagefilepath", "imgpath", "filepath", "path"),
    *("filename", "imagefilename", "imagename", "imgname", "imagefile", "file", "image", "img"),
    *("imageid", IMAGE_AND_CLASS_COLUMN, "name", "id"),
)
CLASS_COLUMNS = (
    *("defecttype", "defectclass", "defectname", "classname", "labelname"),
    *("class", "label", "labels", "defect", "category", "classid", "categoryid"),
)
VERDICT_COLUMNS = ("verdict", "result", "status", "quality", "condition", "target", "type")
RLE_COLUMNS = ("encodedpixels", "rle", "maskrle", "rlemask")
MASK_COLUMNS = ("mask", "maskpath", "maskfile", "maskname")
SPLIT_COLUMNS = ("split", "subset", "set", "partition")
CORNER_COLUMNS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("xtl", "ytl", "xbr", "ybr"),
    ("left", "top", "right", "bottom"),
)
_EXTENTS = (("w", "h"), ("boxwidth", "boxheight"), ("bboxwidth", "bboxheight"), ("width", "height"))
_ORIGINS = (("xmin", "ymin"), ("left", "top"), ("bboxx", "bboxy"), ("x1", "y1"), ("x", "y"))
_CENTERS = (("xcenter", "ycenter"), ("centerx", "centery"), ("xcentre", "ycentre"), ("cx", "cy"))
ORIGIN_COLUMNS = tuple(origin + extent for origin in _ORIGINS for extent in _EXTENTS)
CENTER_COLUMNS = tuple(center + extent for center in _CENTERS for extent in _EXTENTS)
BOX_COLUMNS = CORNER_COLUMNS + CENTER_COLUMNS + ORIGIN_COLUMNS

_KNOWN_COLUMNS = {*IMAGE_COLUMNS, *CLASS_COLUMNS, *RLE_COLUMNS, *SPLIT_COLUMNS}.union(*BOX_COLUMNS)
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20


class _HeaderCandidate(NamedTuple):
    """A row that may be the header. The greatest candidate in tuple order is used."""

    known_column_count: int
    negated_row_index: int  # so that an earlier row is preferred
    cell_count: int
    delimiter: str


@dataclass(frozen=True)
class Table:
    """A parsed CSV file.

    Attributes:
        titles: Each column's header as written, by normalized column name.
        rows: By line number, each row's cells by normalized column name.
        delimiter: The character between cells.
    """

    titles: dict[str, str]
    rows: dict[int, dict[str, str]]
    delimiter: str

    def select_columns(self, names: Collection[str]) -> list[str]:
        """Return those of `names` that the table has, in their order."""
        return [name for name in names if name in self.titles]

    def collect_values(self, column: str) -> set[str]:
        """Return the column's distinct non-empty values, in lower case."""
        return {row[column].lower() for row in self.rows.values()} - {""}


def _normalize_column(title: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", title.lower())  # without a unit, as in "xmin (px)"


def read_table(file: Path) -> Table | None:
    """Parse the CSV `file`. Returns None if no row near the top names an image column."""
    text = read_text(file, MAX_LABEL_BYTES)
    csv.field_size_limit(MAX_LABEL_BYTES)  # a run-length mask can exceed the default

    def parse_rows(delimiter: str, max_rows: int | None = None) -> list[tuple[int, list[str]]]:
        stream = io.StringIO(text, newline="")
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        return [(reader.line_num, list(map(str.strip, row))) for row in islice(reader, max_rows)]

    candidates = [
        _HeaderCandidate(len(names & _KNOWN_COLUMNS), -index, len(cells), delimiter)
        for delimiter in _DELIMITERS
        for index, (_, cells) in enumerate(parse_rows(delimiter, _MAX_TITLE_ROWS))
        if (names := set(map(_normalize_column, cells))).intersection(IMAGE_COLUMNS)
    ]
    if not candidates:
        return None
    best_candidate = max(candidates)
    delimiter = best_candidate.delimiter
    header_index = -best_candidate.negated_row_index
    (_, header), *body = parse_rows(delimiter)[header_index:]
    columns = list(map(_normalize_column, header))
    if repeated_columns := [name for name in _KNOWN_COLUMNS if columns.count(name) > 1]:
        raise LabelError(
            f"the CSV header has the column {repeated_columns[0]!r} twice. Remove one."
        )
    column_count = max(index for index, name in enumerate(columns, 1) if name)
    rows = {}
    for line_number, cells in body:
        if not any(cells) or cells == header:
            continue
        if len(cells) < column_count or any(cells[len(columns) :]):
            raise LabelError(
                f"line {line_number} has {len(cells)} cells, and the CSV header has "
                f"{column_count}. Complete or remove it, and quote cells with {delimiter!r}."
            )
        rows[line_number] = dict(zip(columns, cells, strict=False))
    titles = {name: title for name, title in zip(columns, header, strict=True) if name}
    return Table(titles, rows, delimiter)
