"""An image is a good part only on positive evidence, and unused annotations are never ignored."""

import json

import numpy as np
import pytest
from support.annotations import (
    BOX,
    LABEL_STUDIO_BOX,
    YOLO_BOX,
    make_coco,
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
from flawline.inference.result_files import create_labelme_writer

DEFECTIVE = {"a 1.xml": make_voc_xml([("c", BOX)])}
CLASS_DIRECTORIES = {"good/a01.jpg": make_noise_image(1), "rust/b01.jpg": make_noise_image(2)}
WHOLE_IMAGE = (0, 0, 64, 48)


def write_labelme_set(root, defective_indices):
    """Write 30 listed images, with a LabelMe file for each of `defective_indices`."""
    names = [f"{index:02}.png" for index in range(30)]
    files = {name: make_noise_image(index) for index, name in enumerate(names)}
    files |= {
        f"{index:02}.json": make_labelme(("rectangle", [BOX[:2], BOX[2:]]))
        for index in defective_indices
    }
    return write_files(root, files | {"train.txt": "\n".join(names)})


def test_a_split_list_marks_good_parts_in_a_complete_labelme_set(tmp_path):
    objects = read_annotations(write_labelme_set(tmp_path, range(1, 30, 2)))
    assert [bool(boxes) for boxes in objects.values()] == [False, True] * 15


@pytest.mark.parametrize(
    ("defective_indices", "extra_files"),
    [
        (range(15), {}),
        (range(1, 30, 2), {"00.json": make_labelme()}),
        (range(1, 30, 2), {"2.json": make_labelme(("point", [[5, 9]]))}),
    ],
    ids=["partial copy", "good parts have files", "mistyped name"],
)
def test_a_possibly_incomplete_labelme_set_is_rejected(tmp_path, defective_indices, extra_files):
    root = write_files(write_labelme_set(tmp_path, defective_indices), extra_files)
    with pytest.raises(FlawlineError, match="of 30 images have no labels"):
        read_annotations(root)


def test_unlabelled_good_is_rejected_while_a_label_file_is_unmatched(tmp_path):
    files = {f"images/p{index:02}.png": make_noise_image(index) for index in range(21)}
    files |= {f"labels/p{index:02}.txt": f"0 {YOLO_BOX}" for index in range(1, 21)}
    root = write_files(tmp_path, files | {"data.yaml": "names: [c]"})
    with pytest.raises(FlawlineError, match=r"1 of 21 images.*ingest\.unlabelled to good"):
        read_annotations(root)
    write_files(root, {"labels/p0.txt": f"0 {YOLO_BOX}"})
    for policy in ("stop", "good"):
        with pytest.raises(FlawlineError, match=r"(?s)cannot be taken as good parts.*p0\.txt"):
            read_annotations(root, unlabelled=policy)
    assert len(read_annotations(root, unlabelled="skip")) == 20


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b.json": make_labelme(flags={"cracked": True})}, "labels it 'cracked'"),
        (
            {"x.json": [make_label_studio_task({"choices": ["Defect"]}, image="b.jpg")]},
            "labels it 'Defect'",
        ),
        ({"x.json": make_coco({}, images=["b.jpg"])}, "labels it '裂纹'"),
        ({"sample_submission.csv": "ImageId,EncodedPixels\nb.jpg,"}, "lists it for prediction"),
        ({"x.csv": "image,label\nb.jpg,dent"}, "labels it 'dent'"),
        (
            {"x.json": [make_label_studio_task({"taxonomy": [["dent"]]}, image="b.jpg")]},
            "type 'taxonomy'",
        ),
        (
            {"x.json": [make_label_studio_task({"imageDataURL": ""}, image="b.jpg")]},
            "type 'imageDataURL'",
        ),
        (
            {"x.json": [make_label_studio_task(LABEL_STUDIO_BOX, {"vertices": []}, image="b.jpg")]},
            "type 'vertices'",
        ),
    ],
)
def test_a_defect_without_a_readable_box_is_never_a_good_part(tmp_path, files, message):
    root = write_with_images(tmp_path, DEFECTIVE | files)
    with pytest.raises(FlawlineError, match=rf"1 of 2 images.*b\.jpg.*{message}"):
        read_annotations(root)
    assert list(read_annotations(root, unlabelled="good")) == ["images/a 1.jpg"]


def test_a_missing_mask_in_a_defect_directory_is_never_a_good_part(tmp_path):
    files = {
        "test/good/0.png": make_noise_image(0),
        "test/cut/1.png": make_noise_image(1),
        "test/cut/2.png": make_noise_image(2),
    }
    root = write_files(tmp_path, files | {"ground_truth/cut/1_mask.png": make_mask(BOX)})
    assert list(read_annotations(root, unlabelled="good")) == ["test/cut/1.png", "test/good/0.png"]


def test_a_mask_whose_image_is_missing_labels_no_other_image(tmp_path):
    names = ["train/good/0", "test/good/0", "test/cut/1", "test/dent/1"]
    files = {f"{name}.png": make_noise_image(index) for index, name in enumerate(names)}
    files |= {f"test/masks/{name}.png": make_mask(BOX) for name in ("cut/0", "cut/1", "dent/1")}
    with pytest.raises(FlawlineError, match=r"cut/0\.png.*does not exist"):
        read_annotations(write_files(tmp_path, files))


@pytest.mark.parametrize("product", ["lead_free", "batch2_black_background", "normal"])
def test_a_product_directory_does_not_mark_its_classes_as_good(tmp_path, product):
    files = {f"{product}/{name}": image for name, image in CLASS_DIRECTORIES.items()}
    assert list(read_annotations(write_files(tmp_path, files)).values()) == [
        [],
        [("rust", WHOLE_IMAGE)],
    ]


@pytest.mark.parametrize("edit", [{"version": "5.5.0"}, {"flags": {"reviewed": True}}])
def test_predicted_labelme_files_train_only_once_saved_or_confirmed(tmp_path, edit):
    class PassResult:
        verdict, defects = "pass", []

    image = str(write_files(tmp_path, {"in/a.png": make_noise_image(0)}) / "in/a.png")
    create_labelme_writer([image], output := tmp_path / "out")(
        image, make_noise_image(0), PassResult()
    )
    with pytest.raises(FlawlineError, match=r"a\.json is model-labelled and unreviewed"):
        read_annotations(output)
    assert read_annotations(output, unlabelled="good") == {}
    write_files(output, {"a.json": json.loads((output / "a.json").read_text()) | edit})
    assert read_annotations(output) == {"a.png": []}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", {"b01.jpg": [[8, 6, 24, 30]]}, "JSON of an unknown annotation format"),
        ("x.json", [{"image": "b01.jpg", "annotations": []}], "CreateML JSON"),
        ("x.json", {"categories": {}, "items": []}, "Datumaro JSON"),
        ("x.json", [{"image": "b01.jpg", "annotation_id": 1}], "JSON-MIN"),
        ("annotations.json", "", "not valid JSON"),
        ("x.csv", "b01.jpg,8,6,24,30,rust", "CSV table without known columns"),
        ("x.xlsx", b"PK", "spreadsheet workbook"),
        ("b01.txt", "rust 0 0 0 8 6 24 30 0 0 0 0 0 0 0", "KITTI"),
        ("labels/other.txt", f"0 {YOLO_BOX}", "does not exist"),
        ("masks/other.png", make_mask(BOX), "does not exist"),
        ("masks/task-1-annotation-1-by-1-tag-c-0.png", make_mask(BOX), "Label Studio's PNG export"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unused_annotations_never_fall_back_to_class_directories(tmp_path, name, content, message):
    with pytest.raises(FlawlineError, match=f"{name}.*{message}"):
        read_annotations(write_files(tmp_path, CLASS_DIRECTORIES | {name: content}))


def test_unnamed_masks_without_images_are_not_a_class(tmp_path):
    with pytest.raises(FlawlineError, match="export holds masks whose names match no image"):
        read_annotations(
            write_files(tmp_path, CLASS_DIRECTORIES | {"export/7.png": make_mask(BOX)})
        )


@pytest.mark.parametrize(
    "files",
    [
        {"notes.json": ""},
        {"annotations/notes.json": ""},
        {"notes.json": {"comment": "labels for b01.jpg were checked"}},
        {"notes.json": "{unfinished"},
        {"shifts.csv": "name,hours\nAnn,8".encode("utf-16")},
        {"results.csv": "image,verdict,label,score,model\na01.jpg,fail,rust,0.9,m"},
    ],
)
def test_unrelated_files_are_ignored(tmp_path, files):
    objects = read_annotations(write_files(tmp_path, CLASS_DIRECTORIES | files))
    assert list(objects.values()) == [[], [("rust", WHOLE_IMAGE)]]


@pytest.mark.parametrize(
    "name", ["AnnotationsVisualization/a 1.jpg", "overlays/a 1.jpg", "a 1.jpg.annotated.jpg"]
)
def test_previews_are_not_training_images(tmp_path, name):
    root = write_with_images(tmp_path, DEFECTIVE | {name: make_noise_image(1, is_color=True)})
    assert list(read_annotations(root, unlabelled="good")) == ["images/a 1.jpg", "images/b.jpg"]


def test_an_unlabelled_preview_with_another_name_is_not_a_good_part(tmp_path):
    files = {f"p{index:02}.png": make_noise_image(index) for index in range(20)}
    preview = np.where(make_mask(BOX) > make_mask((9, 7, 23, 29)), 255, make_noise_image(0)).astype(
        np.uint8
    )
    files |= {"p00.xml": make_voc_xml([("c", BOX)]), "p00_boxes.png": preview}
    scan = scan_directory(write_files(tmp_path, files), unlabelled="good")
    assert {scan.images[index].name for index in scan.splits} == {
        f"p{index:02}.png" for index in range(20)
    }


def test_directory_names_are_classes_without_annotation_files(tmp_path):
    files = {
        "train/rust/a.jpg": make_noise_image(1),
        "train/OK/a.jpg": make_noise_image(2),
        "val/rust/a.jpg": make_noise_image(3),
    }
    image_label = [("rust", (0, 0, 64, 48))]
    assert list(read_annotations(write_files(tmp_path / "classes", files)).values()) == [
        [],
        image_label,
        image_label,
    ]
    with pytest.raises(FlawlineError, match="2 images and no labels"):
        read_annotations(
            write_files(
                tmp_path / "days",
                {"day1/a.jpg": make_noise_image(1), "day2/a.jpg": make_noise_image(2)},
            )
        )
