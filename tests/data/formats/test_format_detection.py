"""Each supported annotation format is detected and read, and an invalid file is rejected."""

import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.annotations import (
    BOX,
    LABEL_STUDIO_BOX,
    YOLO_BOX,
    make_coco,
    make_colabeler_xml,
    make_cvat_xml,
    make_label_studio_task,
    make_labelme,
    make_mask,
    write_with_images,
)
from support.datasets import (
    make_noise_image,
    make_voc_xml,
    read_annotations,
    scan_directory,
    write_files,
)

from flawline import FlawlineError
from flawline.data.formats import documents
from flawline.data.formats.format_detection import read_document
from flawline.data.formats.types import LabelError

CORNERS = dict(zip(("xmin", "ymin", "xmax", "ymax"), BOX, strict=True))
OUTLINE = [[8, 10], [16, 6], [24, 30]]


BNDBOX = "".join(f"<{tag}>{value}</{tag}>" for tag, value in CORNERS.items())

# Each export labels "a 1" with BOX, and marks "b" as a good part.
EXPORTS = {
    "voc": {"x/a 1.xml": make_voc_xml([("裂纹", BOX)]), "x/b.xml": make_voc_xml([])},
    "voc in utf-16": {
        "a 1.xml": make_voc_xml([("裂纹", BOX)]).encode("utf-16"),
        "B.XML": "\n" + make_voc_xml([]),
    },
    "yolo": {
        "labels/a 1.txt": f"1 {YOLO_BOX}\r\n\r\n",
        "labels/b.txt": "",
        "data.yaml": "names: [x, 裂纹]",
    },
    "yolo polygon": {
        "labels/a 1.txt": "\ufeff3 0.125 0.2 0.25 0.125 0.375 0.625",
        "labels/b.txt": "\n",
        "data.yaml": "names: {3: 裂纹}",
    },
    "yolo polygon with confidence": {
        "a 1.txt": "0 0.125 0.2 0.25 0.125 0.375 0.625 0.9",
        "b.txt": "",
        "classes.txt": "裂纹",
    },
    "yolo pose": {
        "a 1.txt": f"0 {YOLO_BOX} 0.2 0.3 2",
        "b.txt": "",
        "data.yaml": "names: [裂纹]\nkpt_shape: [1, 3]",
    },
    "darknet": {
        "images/a 1.txt": f"1\t{YOLO_BOX}",
        "images/b.txt": "",
        "obj.names": "x\n裂纹\n",
        "train.txt": "data/obj/a 1.jpg\ndata/obj/b.jpg",
    },
    "labelimg's yolo": {"l/a 1.txt": f"0 {YOLO_BOX}", "l/b.txt": "", "l/classes.txt": "裂纹"},
    "coco": {"x.json": make_coco({"bbox": [8, 6, 16, 24]})},
    "coco polygon": {"x.json": make_coco({"bbox": [], "segmentation": [[8, 10, 16, 6, 24, 30]]})},
    "coco rle": {
        "x.json": make_coco({"segmentation": {"size": [48, 64], "counts": [390, *[24] * 31, 1938]}})
    },
    "labelme": {
        "a 1.json": make_labelme(("rectangle", [[24, 30], [8, 6]])),
        "b.json": make_labelme(),
    },
    "labelme polygon": {
        "a 1.json": make_labelme(("polygon", OUTLINE)),
        "b.json": make_labelme(flags={"ok": True, "cracked": False}),
    },
    "cvat": {"x.xml": make_cvat_xml('<box label="裂纹" xtl="8" ytl="6.0" xbr="24" ybr="30"/>')},
    "cvat rotated": {
        "x.xml": make_cvat_xml(
            '<box label="裂纹" xtl="4" ytl="10" xbr="28" ybr="26" rotation="90"/>'
        )
    },
    "cvat polygon": {"x.xml": make_cvat_xml('<polygon label="裂纹" points="8,10;16,6;24,30"/>')},
    "cvat ellipse": {
        "x.xml": make_cvat_xml('<ellipse label="裂纹" cx="16" cy="18" rx="8" ry="12"/>')
    },
    "cvat mask": {
        "x.xml": make_cvat_xml('<mask label="裂纹" left="8" top="6" width="16" height="24"/>')
    },
    "label studio": {
        "x.json": [
            make_label_studio_task(LABEL_STUDIO_BOX),
            make_label_studio_task(image="s3://plant/b.jpg?key=1"),
        ]
    },
    "label studio rotated": {
        "x.json": [
            make_label_studio_task(
                LABEL_STUDIO_BOX | {"x": 37.5, "width": 37.5, "height": 100 / 3, "rotation": 90}
            ),
            make_label_studio_task({"choices": ["OK"]}, image="/data/local-files/?d=line/b.jpg"),
        ]
    },
    "colabeler": {
        "a 1.xml": make_colabeler_xml(f"<item><name>裂纹</name><bndbox>{BNDBOX}</bndbox></item>"),
        "b.json": {"outputs": {"object": []}, "labeled": True},
    },
    "colabeler polygon": {
        "a 1.json": {
            "outputs": {
                "object": [{"name": "裂纹", "polygon": {"x1": 8, "y1": 30, "x2": 24, "y2": 6}}]
            },
            "labeled": True,
        },
        "b.xml": make_colabeler_xml(""),
    },
    "masks": {
        "m/裂纹/a 1_mask.png": make_mask(BOX, (0, 0, 2, 2)),
        "m/good/b_mask.png": make_mask(),
    },
    "masks of ones": {"m/裂纹/a 1.bmp": make_mask(BOX, value=1), "m/other/b.bmp": make_mask()},
    "two formats": {
        "a 1.xml": make_voc_xml([("裂纹", BOX)]),
        "a 1.txt": f"0 {YOLO_BOX}",
        "b.txt": "",
    },
}


@pytest.mark.parametrize("export_name", EXPORTS)
def test_every_format_gives_the_same_boxes(tmp_path, export_name):
    assert read_annotations(write_with_images(tmp_path, EXPORTS[export_name])) == {
        "images/a 1.jpg": [("裂纹", pytest.approx(BOX))],
        "images/b.jpg": [],
    }


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        (("circle", [[20, 20], [23, 24]]), (15, 15, 25, 25)),
        (("line", [[5, 9], [50, 9]]), (5, 8, 50, 10)),
        (("linestrip", [[5, 9], [9, 20], [7, 3]]), (5, 3, 9, 20)),
        (("point", [[5, 9]]), (4, 8, 6, 10)),
    ],
)
def test_labelme_shapes_are_converted_to_boxes(tmp_path, shape, box):
    files = {"a 1.json": make_labelme(shape), "b.json": make_labelme()}
    assert read_annotations(write_with_images(tmp_path, files))["images/a 1.jpg"] == [("裂纹", box)]


def test_label_studio_uses_the_newest_submitted_annotation(tmp_path):
    task = make_label_studio_task(LABEL_STUDIO_BOX | {"x": 0}, updated_at="2020")
    task["annotations"] += make_label_studio_task(LABEL_STUDIO_BOX, updated_at="2021")[
        "annotations"
    ]
    task["annotations"] += make_label_studio_task(updated_at="2022", was_cancelled=True)[
        "annotations"
    ]
    root = write_with_images(tmp_path, {"x.json": [task], "b.txt": ""})
    assert read_annotations(root)["images/a 1.jpg"] == [("裂纹", BOX)]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"train.txt": "a 1\nb"},
        {"b.xml": make_colabeler_xml("", labelled="false"), "train.txt": "a 1\nb"},
        {"x.json": [{"data": {"image": "b.jpg"}, "annotations": []}]},
    ],
)
def test_image_without_annotation_follows_the_unlabelled_policy(tmp_path, files):
    root = write_with_images(tmp_path, {"a 1.xml": make_voc_xml([("c", BOX)])} | files)
    with pytest.raises(FlawlineError, match=r"1 of 2 images.*b\.jpg.*ingest\.unlabelled"):
        read_annotations(root)
    assert list(read_annotations(root, unlabelled="skip")) == ["images/a 1.jpg"]
    assert read_annotations(root, unlabelled="good")["images/b.jpg"] == []


def test_data_yaml_does_not_mark_unlabelled_images_as_good(tmp_path):
    root = write_with_images(tmp_path, EXPORTS["yolo"] | {"new/c.jpg": make_noise_image(3)})
    with pytest.raises(FlawlineError, match=r"1 of 3 images.*c\.jpg"):
        read_annotations(root)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.xml", "", "not valid XML"),
        ("b.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "XML entities"),
        ("b.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation a="&b;"/>', "XML entities"),
        ("b.xml", "<a>" * 5000, "not valid XML"),
        ("b.xml", "<settings/>", "XML of an unknown annotation format"),
        ("b.xml", make_voc_xml([("", BOX)]), "no class name"),
        ("b.xml", make_voc_xml([("c", ("1,5", 2, 9, 9))]), "<xmin> is '1,5'"),
        ("b.xml", make_voc_xml([("c", (1, 2, "nan", 9))]), "<xmax> is 'nan'"),
        ("b.xml", make_voc_xml([("c", (100, 100, 120, 120))]), "no box has any area"),
        ("b.xml", make_voc_xml([("c", BOX)], (128, 96)), "128x96 pixels, but the image is 64x48"),
        ("b.xml", make_voc_xml([("c", BOX)]).replace("object>", "Object>"), "outside any <object>"),
        ("b.json", "[" * 100_000, "not valid JSON"),
        ("b.json", {"shapes": [{"label": "c"}]}, "'points' is missing"),
        ("b.txt", "0 0,25 0,5 0,1 0,1", "line 1: a box's value is '0,25'"),
        ("b.txt", "\n0 8 6 24 30", "line 2: the values look like pixels"),
        ("b.txt", "0 0.5 0.5", "not YOLO"),
        ("b.txt", "0 0.5 0.5 0.2 0.2 0.45 0.5 0.55 0.5", "YOLO pose.*kpt_shape"),
        ("b.txt", f"1 {YOLO_BOX}", "class 1 is not in .*classes.txt"),
        ("b.txt", f"0 {YOLO_BOX}".encode("utf-16"), "not UTF-8"),
        ("x.json", '{"images": [', "not valid JSON"),
        ("x.json", make_coco({"bbox": [1, 1, 2, 2], "category_id": 9}), "unknown category_id 9"),
        ("x.json", make_coco(images=["../../elsewhere.jpg"]), "does not exist"),
        ("x.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_annotation_never_becomes_a_good_part(tmp_path, name, content, message):
    files = {"a 1.xml": make_voc_xml([("c", BOX)]), "classes.txt": "c", name: content}
    with pytest.raises(FlawlineError, match=f"{name}.*{message}"):
        read_annotations(write_with_images(tmp_path, files), unlabelled="good")


def test_annotation_over_the_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_LABEL_BYTES", 50)
    with pytest.raises(FlawlineError, match=r"a 1\.xml: it has .* MB, and the limit is"):
        read_annotations(write_with_images(tmp_path, EXPORTS["voc"]))


def test_contradictory_annotations_are_rejected(tmp_path):
    with pytest.raises(FlawlineError, match="label the same image differently"):
        read_annotations(write_with_images(tmp_path, EXPORTS["voc"] | {"a 1.txt": ""}))


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3), st.lists, max_leaves=4
)


@given(
    st.data(),
    st.sampled_from(["coco", "labelme", "label studio", "colabeler polygon"]),
    json_values,
)
def test_corrupt_json_value_gives_finite_boxes_or_label_error(
    tmp_path_factory, data, export_name, value
):
    document = container = json.loads(json.dumps(next(iter(EXPORTS[export_name].values()))))
    while True:
        key = data.draw(
            st.sampled_from(
                list(container if isinstance(container, dict) else range(len(container)))
            )
        )
        if not (
            isinstance(container[key], dict | list)
            and container[key]
            and data.draw(st.integers(0, 3))
        ):
            break
        container = container[key]
    container[key] = value
    root = write_files(tmp_path_factory.mktemp("corrupt"), {"x.json": document})
    try:
        _, annotations = read_document(root / "x.json") or ("", [])
    except LabelError:
        return
    assert np.isfinite(
        [box for annotation in annotations for _, box in annotation.objects or []]
    ).all()


class_names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
lengths = st.floats(0, 5000)


@given(st.lists(st.tuples(class_names, st.tuples(lengths, lengths, lengths, lengths)), max_size=4))
def test_voc_objects_round_trip(tmp_path_factory, objects):
    objects = [(name, (x, y, x + width, y + height)) for name, (x, y, width, height) in objects]
    root = write_files(tmp_path_factory.mktemp("voc"), {"a.xml": make_voc_xml(objects)})
    composed = [(unicodedata.normalize("NFC", name), box) for name, box in objects]
    assert read_document(root / "a.xml").annotations[0].objects == composed


def test_class_names_are_unicode_normalized(tmp_path):
    for index, name in enumerate(("ray\u00e9", "raye\u0301")):
        labels = make_voc_xml([(name, (1, 1, 9, 9))])
        write_files(tmp_path, {f"{index}.png": make_noise_image(index), f"{index}.xml": labels})
    assert scan_directory(tmp_path).classes == ["ray\u00e9"]
