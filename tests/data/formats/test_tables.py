"""CSV annotation tables, as scripts and spreadsheets save them."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.annotations import (
    BOX,
    write_with_images,
)
from support.datasets import read_annotations, scan_directory, write_files

from flawline import FlawlineError
from flawline.data.formats import tables
from flawline.data.formats.resolver import ImageResolver
from flawline.data.formats.types import LabelError, parse_class_name

RUNS = " ".join(f"{x * 48 + 7} 24" for x in range(8, 24))
CORNER_HEADER = "image,label,xmin,ymin,xmax,ymax"


def parse_table(directory, text):
    file = write_files(directory, {"x.csv": text}) / "x.csv"
    return tables.read_annotations(file, ImageResolver([Path("a.jpg")], Path()))


@pytest.mark.parametrize(
    "text",
    [
        f"{CORNER_HEADER}\na 1.jpg,pit,8,6,24,30\nb.jpg,,,,,",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na 1,64,48,pit,8,6,24,30\nb,64,48,OK,,,,",
        "File Name\tX\tY\tW\tH\tName\nC:\\x\\a 1.jpg\t8\t6\t16\t24\tpit\nb.jpg\t\t\t\t\t",
        "image;class;x_center;y_center;w;h\na 1.jpg;pit;0,25;0,375;0,25;0,5\nb.jpg;good;;;;",
        f"ImageId,ClassId,EncodedPixels\na 1.jpg,pit,{RUNS}\na 1.jpg,dent,\nb.jpg,pit,",
        f"ImageId_ClassId,EncodedPixels\na 1.jpg_pit,{RUNS}\nb.jpg_pit,",
    ],
)
def test_box_and_run_length_tables_give_boxes(tmp_path, text):
    assert list(read_annotations(write_with_images(tmp_path, {"x.csv": text})).values()) == [
        [("pit", BOX)],
        [],
    ]


@pytest.mark.parametrize(
    ("text", "class_name"),
    [
        ("image,label\na 1.jpg,pit\nb.jpg,Good", "pit"),
        ("image,result,shift\na 1.jpg,NG,1\nb.jpg,OK,0", "NG"),
        ("image,is_defective\na 1.jpg,TRUE\nb.jpg,FALSE", "defect"),
        ("image,ClassId\na 1.jpg,3.0\nb.jpg,good", "3"),
        ("image,ok\na 1.jpg,0\nb.jpg,1", "defect"),
        ("filename, good, pit, dent\na 1.jpg, 0, 1, 0\nb.jpg, 1, 0, 0", "pit"),
    ],
)
def test_classification_tables_give_whole_image_boxes(tmp_path, text, class_name):
    objects = read_annotations(write_with_images(tmp_path, {"x.csv": text}))
    assert list(objects.values()) == [[(class_name, (0, 0, 64, 48))], []]


def test_a_split_column_assigns_the_splits(tmp_path):
    root = write_with_images(
        tmp_path, {"x.csv": "image,label,split\na 1,pit,Test\nb,good,validation"}
    )
    assert scan_directory(root).splits == {0: "test", 1: "val"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{CORNER_HEADER}\na 1.jpg,pit,8,6,24,30", r"no labels in x\.csv.*ingest\.unlabelled"),
        ("image,label\na 1.jpg,pit\nb.jpg,", r"1 of 2 images have no labels"),
        ("image,label\na 1.jpg,1\nb.jpg,0", "'0' in the CSV column 'label' may mean a good part"),
        ('image,label,bbox\na 1.jpg,pit,"[8,6,16,24]"', "columns bbox may locate defects"),
        ("image,label,l,o,r,u\na 1.jpg,pit,8,6,24,30", "columns l, o, r, u may locate defects"),
        ("image,x,y,w,h\na 1.jpg,0.2,0.2,0.1,0.1", "centre or its corner"),
        (f"{CORNER_HEADER}\na 1.jpg,pit,8,5,6,24,30", "line 2 has 7 cells"),
        (f"{CORNER_HEADER}\na 1.jpg,pit,8,,24,30", "line 2: a box's ymin is missing"),
        (f'{CORNER_HEADER}\na 1.jpg,pit,8,6,"1,024",30', "line 2: a box's xmax is '1,024'"),
        (f"{CORNER_HEADER}\n,pit,8,6,24,30", "line 2: the 'image' cell is empty"),
        ("image,rle\na 1.jpg,3070 9", "outside the image's 64x48 pixels"),
        ("image,label\na 1.jpg,pit".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_or_invalid_table_is_rejected(tmp_path, text, message):
    with pytest.raises(FlawlineError, match=message):
        read_annotations(write_with_images(tmp_path, {"x.csv": text}))


@given(
    st.text(st.characters(categories=["Lo", "P"]), min_size=1, max_size=6).map("c{}".format),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.lists(st.sampled_from([[], ["Images"], ["Line 3; all labels", ""]]), max_size=3),
)
def test_any_spreadsheet_dialect_gives_the_same_boxes(
    tmp_path_factory, label, delimiter, line_end, byte_order_mark, change_case, title_rows
):
    stream = io.StringIO()
    header, row = change_case(CORNER_HEADER).split(","), ["a.jpg", label, 8.5, 6, 24, 30]
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=line_end)
    writer.writerows([*title_rows, header, row, [""] * 6])
    (annotation,) = parse_table(tmp_path_factory.mktemp("csv"), byte_order_mark + stream.getvalue())
    assert annotation.objects == [(parse_class_name(label), (8.5, 6, 24, 30))]


@given(
    st.sampled_from([CORNER_HEADER, "image,rle", "image,label,defective"]),
    st.text('a.jpg,,,,01-e"\n\0;', max_size=30),
)
def test_any_table_body_is_parsed_or_raises_label_error(tmp_path_factory, header, body):
    try:
        annotations = parse_table(tmp_path_factory.mktemp("csv"), f"{header}\na.jpg,{body}")
    except LabelError:
        return
    assert annotations[0].image_names == ["a.jpg"]
