"""CSV tables of boxes, run-length masks or image-level labels, with an optional split column."""

import re
from pathlib import Path

from PIL import Image

from flawline.data.formats import table_columns as columns
from flawline.data.formats.geometry import convert_points_to_box
from flawline.data.formats.mask_decoding import IMAGE_ERRORS
from flawline.data.formats.naming import is_defective_name, is_normal_name, parse_split_name
from flawline.data.formats.resolver import ImageResolver
from flawline.data.formats.run_length import decode_start_length_pairs
from flawline.data.formats.shapes import create_mask_shapes
from flawline.data.formats.table_columns import Table
from flawline.data.formats.types import (
    DEFAULT_CLASS,
    MAX_RELATIVE_COORDINATE,
    Annotation,
    Box,
    LabelError,
    Shape,
    parse_class_name,
    parse_float,
    parse_image_size,
)
from flawline.imaging.decode import IMAGE_SUFFIXES

Row = dict[str, str]

_TRUE_VALUES = {"1", "1.0", "true", "yes", "y"}
_FALSE_VALUES = {"0", "0.0", "false", "no", "n"}
_BOX_VALUE_COUNT = 4
_GEOMETRY_COLUMN = re.compile(
    r"[xy]\d?|[xy](min|max)|left|top|.*(box|polygon|points|coord|region|segmentation|pixels).*"
)


def read_annotations(file: Path, resolver: ImageResolver) -> list[Annotation]:
    """Return one annotation per image, or none if `file` is not an annotation table."""
    table = columns.read_table(file)
    if table is None or not table.rows:
        return []
    reader = _TableReader(file, table, resolver)
    return reader.read_rows() if reader.is_annotation_table() else []


def drop_alternative_splits(tables: list[list[Annotation]]) -> list[Path]:
    """Clear the splits of tables that contradict a better one, and return their files.

    VisA has one table per training protocol. The best one has the most defects in train.
    """

    def count_training_defects(annotations: list[Annotation]) -> int:
        train_annotations = (
            item for item in annotations if parse_split_name(item.subset) == "train"
        )
        return sum(bool(item.objects or item.tags) for item in train_annotations)

    splits: dict[str, str | None] = {}
    dropped_files = []
    for annotations in sorted(tables, key=count_training_defects, reverse=True):
        file = annotations[0].file
        table_splits = {
            item.image_names[0].removeprefix(f"{item.subset}/"): parse_split_name(item.subset)
            for item in annotations
            if item.subset != file.stem  # from a split column
        }
        if all(splits.get(name, split) == split for name, split in table_splits.items()):
            splits |= table_splits
            continue
        dropped_files.append(file)
        for annotation in annotations:
            annotation.subset = ""
    return dropped_files


def _strip_flag_prefix(column: str) -> str:
    return re.sub("^(is|has)", "", column)


class _TableReader:
    """Assigns a role to each column of `table`, and converts its rows to annotations."""

    def __init__(self, file: Path, table: Table, resolver: ImageResolver) -> None:
        self.file = file
        self.table = table
        self.resolver = resolver
        self.image_column = max(
            table.select_columns(columns.IMAGE_COLUMNS), key=self._count_matching_images
        )
        self.box_columns = next(
            (names for names in columns.BOX_COLUMNS if set(names) <= table.titles.keys()), ()
        )
        self.rle_column = next(iter(table.select_columns(columns.RLE_COLUMNS)), "")
        self.split_column = next(iter(table.select_columns(columns.SPLIT_COLUMNS)), "")
        self.has_shapes = bool(self.box_columns or self.rle_column)
        self.has_masks = bool(table.select_columns(columns.MASK_COLUMNS))
        self.other_columns = [
            name for name in table.titles if name not in (self.image_column, self.split_column)
        ]
        self.flag_columns = self._select_flag_columns()
        self.class_columns = self._select_class_columns()

    def _count_matching_images(self, column: str) -> int:
        return sum(
            self.resolver.has_image(self._get_image_name(row, column))
            for row in self.table.rows.values()
        )

    def _get_image_name(self, row: Row, column: str) -> str:
        is_combined = column == columns.IMAGE_AND_CLASS_COLUMN
        return row[column].rpartition("_")[0] if is_combined else row[column]

    def _select_flag_columns(self) -> list[str]:
        """Select boolean columns such as `is_defective`, or the columns of a one-hot table."""
        flags = [
            name
            for name in self.other_columns
            if (values := self.table.collect_values(name))
            and values <= _TRUE_VALUES | _FALSE_VALUES
            and name not in (*self.box_columns, *columns.VERDICT_COLUMNS)
            and (name == "defect" or name not in columns.CLASS_COLUMNS)
        ]
        verdict_flags = [
            name
            for name in flags
            if is_normal_name(stem := _strip_flag_prefix(name)) or is_defective_name(stem)
        ]
        is_label_file = verdict_flags or re.search("class|label", self.file.stem.lower())
        return flags if flags == self.other_columns and is_label_file else verdict_flags

    def _select_class_columns(self) -> list[str]:
        names = self.table.select_columns(columns.CLASS_COLUMNS)
        if self.has_shapes:
            names += self.table.select_columns(["name"])
        names += [
            name
            for name in self.table.select_columns(columns.VERDICT_COLUMNS)
            if self.has_shapes or any(map(is_normal_name, self.table.collect_values(name)))
        ]
        return [name for name in names if name not in (self.image_column, *self.flag_columns)]

    def is_annotation_table(self) -> bool:
        """Return whether the table has shapes, or gives labels or splits for images."""
        names = self.table.collect_values(self.image_column)
        has_image_names = self._count_matching_images(self.image_column) or any(
            name.endswith(tuple(IMAGE_SUFFIXES)) for name in names
        )
        has_labels = self.class_columns or self.flag_columns or self.has_masks
        is_split_list = not self.other_columns and (
            self.split_column or parse_split_name(self.file.stem)
        )
        return self.has_shapes or bool(has_image_names and (has_labels or is_split_list))

    def read_rows(self) -> list[Annotation]:
        """Return one annotation per image and subset. Raises LabelError for an invalid row."""
        if not self.has_shapes:
            self._check_image_level_columns()
        annotations: dict[tuple[str, str], Annotation] = {}
        for line_number, row in self.table.rows.items():
            name = self._get_image_name(row, self.image_column)
            subset = row[self.split_column] if self.split_column else self.file.stem
            # The subset may be the directory that distinguishes two images with one name.
            path = f"{subset}/{name}" if self.split_column else name
            annotation = annotations.setdefault(
                (name, subset), Annotation(self.file, [path], None, subset=subset)
            )
            annotation.tags_are_classes = not (self.has_shapes or self.has_masks)
            try:
                if not name:
                    title = self.table.titles[self.image_column]
                    raise LabelError(f"the {title!r} cell is empty. Name the image in every row.")
                self._read_row(row, annotation)
            except LabelError as error:
                raise LabelError(f"line {line_number}: {error}") from None
        self._detect_relative_coordinates(list(annotations.values()))
        return list(annotations.values())

    def _check_image_level_columns(self) -> None:
        """Raise rather than lose shapes that are not recognized, or guess what 0 means."""
        numeric_columns = [
            name
            for name in self.other_columns
            if name not in self.flag_columns
            and (values := self.table.collect_values(name))
            and all(re.fullmatch(r"-?[\d.,]+", value) for value in values)
        ]
        geometry_columns = list(filter(_GEOMETRY_COLUMN.fullmatch, self.other_columns))
        unread_columns = geometry_columns
        if not unread_columns and len(numeric_columns) >= _BOX_VALUE_COUNT:
            unread_columns = numeric_columns
        if unread_columns:
            titles = ", ".join(self.table.titles[name] for name in unread_columns)
            raise LabelError(
                f"the CSV columns {titles} may locate defects, and are not read. Give boxes as "
                "xmin, ymin, xmax and ymax, or remove those columns."
            )
        for name in self.class_columns:
            values = self.table.collect_values(name)
            title = self.table.titles[name]
            if any(value.startswith(("[", "{")) for value in values):
                raise LabelError(
                    f"the column {title!r} holds JSON, as in Label Studio's CSV export. "
                    "Export the labels as JSON."
                )
            false_values = values & _FALSE_VALUES
            if name == self.class_columns[0] and not self.flag_columns and false_values:
                raise LabelError(
                    f"{min(false_values)!r} in the CSV column {title!r} may mean a good part, a "
                    "defective one or a class. Write `good` and class names, or name a column of "
                    "two values `defective` or `good`."
                )

    def _read_row(self, row: Row, annotation: Annotation) -> None:
        """Add the row's boxes or tags to `annotation`."""
        class_name = next(filter(None, (row[name] for name in self.class_columns)), "")
        class_name = re.sub(r"^(\d+)[.,]0$", r"\1", class_name)  # an id in a float column
        if self.image_column == columns.IMAGE_AND_CLASS_COLUMN:
            class_name = row[self.image_column].rpartition("_")[2]
        if self.rle_column and row[self.rle_column]:
            shapes = self._decode_mask(row[self.rle_column], annotation)
        elif any(row[name] for name in self.box_columns):
            shapes = [Shape(self._parse_box(row, annotation))]
        else:
            # A run-length table may have a row for every class, empty where it is absent.
            tags = self._parse_tags(row, "" if self.rle_column else class_name)
            annotation.tags += tags or []
            if tags == [] or (tags is None and self.has_shapes):
                annotation.objects = annotation.objects or []
            return
        name = parse_class_name(class_name if class_name or self.class_columns else DEFAULT_CLASS)
        annotation.objects = annotation.objects or []
        for shape in shapes:
            annotation.add_object(name, shape)

    def _parse_tags(self, row: Row, class_name: str) -> list[str] | None:
        """Return the defect classes of a row without a shape, or None if it is not filled in."""
        names = [name.strip() for name in re.split("[,;|]", class_name) if name.strip()]
        tags = [name for name in names if not is_normal_name(name) and name.lower() != "none"]
        flags = {name: row[name].lower() in _TRUE_VALUES for name in self.flag_columns if row[name]}
        if not flags:
            return list(map(parse_class_name, tags)) if names else None
        normal_flags = [name for name in flags if is_normal_name(_strip_flag_prefix(name))]
        set_flags = [name for name, is_set in flags.items() if is_set and name not in normal_flags]
        if not set_flags and all(flags[name] for name in normal_flags):
            return [] if len(flags) == len(self.flag_columns) else None
        class_flags = [
            name for name in set_flags if not is_defective_name(_strip_flag_prefix(name))
        ]
        tags = tags or [self.table.titles[name] for name in class_flags] or [DEFAULT_CLASS]
        return list(map(parse_class_name, tags))

    def _parse_number(self, row: Row, column: str) -> float:
        """Accept a decimal comma, unless it may be a thousands separator."""
        text = row[column]
        if self.table.delimiter == ";" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            text = text.replace(",", ".")
        return parse_float(text, self.table.titles[column])

    def _parse_box(self, row: Row, annotation: Annotation) -> Box:
        """Return the row's box, and set `annotation.size` to the image size that it states."""
        values = [self._parse_number(row, name) for name in self.box_columns]
        annotation.size = parse_image_size(row.get("imagewidth"), row.get("imageheight"))
        if self.box_columns in columns.CORNER_COLUMNS:
            x0, y0, x1, y1 = values
            # Beside corners, `width` and `height` are the image's, unless they repeat the box's.
            size = parse_image_size(row.get("width"), row.get("height"))
            if size and max(abs(size[0] - (x1 - x0)), abs(size[1] - (y1 - y0))) > 1:
                annotation.size = annotation.size or size
            return convert_points_to_box([(x0, y0), (x1, y1)])
        x, y, width, height = values
        if self.box_columns in columns.CENTER_COLUMNS:
            x, y = x - width / 2, y - height / 2
        return convert_points_to_box([(x, y), (x + width, y + height)])

    def _decode_mask(self, text: str, annotation: Annotation) -> list[Shape]:
        """Return no shapes if the image is missing or unreadable, which is reported later."""
        image_path = self.resolver.find_image(annotation.image_names, self.file)
        try:
            with Image.open(image_path or self.file) as image:
                annotation.size = width, height = image.size
        except IMAGE_ERRORS:
            annotation.tags.append(DEFAULT_CLASS)
            return []
        return create_mask_shapes(decode_start_length_pairs(text, width, height))

    def _detect_relative_coordinates(self, annotations: list[Annotation]) -> None:
        """Mark `annotations` as relative if no coordinate in the table can be in pixels."""
        coordinates = [max(box) for item in annotations for _, box in item.objects or []]
        if self.rle_column or not coordinates or max(coordinates) > MAX_RELATIVE_COORDINATE:
            return
        if self.box_columns[:2] == ("x", "y"):
            raise LabelError(
                "the CSV columns x and y hold fractions, and may be a box's centre or its corner. "
                "Name them x_center and y_center, or left and top."
            )
        for annotation in annotations:
            annotation.is_relative = True
