"""`flawline check`."""

import json
import re

from support.annotations import (
    BOX,
    YOLO_BOX,
    make_coco,
)
from support.commands import run_command
from support.datasets import (
    make_noise_image,
    write_files,
    write_voc_image,
)

from flawline.utils.files import compute_fingerprint


def test_check_prints_the_audit_and_writes_no_file(tmp_path):
    data_directory = tmp_path / "data"
    for index in range(10):
        write_voc_image(data_directory, f"crack{index}", [("crack", BOX)])
        write_voc_image(data_directory, f"good{index}", [])
    for index in range(5):
        write_voc_image(data_directory, f"pit{index}", [("pit", BOX), ("crack", BOX)])
    write_voc_image(data_directory, "odd", [("Cracks", (-1, 5, 20, 30))])
    before = compute_fingerprint(data_directory.parent)
    stdout = run_command("flawline", "check", data_directory, cwd=data_directory.parent).stdout
    assert "Labels: Pascal VOC (26 images)" in stdout
    assert "odd.jpg: clipped a box of Cracks" in stdout
    assert "the classes 'Cracks' and 'crack' have similar names" in stdout
    assert re.search(r"pit +3 +1 +1 +16x24, 16x24, 16x24", stdout)
    assert (
        "inside the data directory"
        in run_command(
            "flawline", "check", data_directory, "--coco", data_directory / "a.json", status=1
        ).stderr
    )
    assert compute_fingerprint(data_directory.parent) == before


def test_class_ids_and_repeated_image_names_are_resolved_per_split(tmp_path):
    box = {"bbox": [8, 6, 16, 24]}
    files = {
        "train2017/1.jpg": make_noise_image(1),
        "val2017/1.jpg": make_noise_image(2),
        "annotations/instances_train2017.json": make_coco(
            box, images=["1.jpg"], class_names=["pit", "crack"]
        ),
        "annotations/instances_val2017.json": make_coco(
            box, images=["1.jpg"], class_names=["crack", "pit"]
        ),
        "test/images/1.jpg": make_noise_image(3),
        "test/labels/1.txt": f"1 {YOLO_BOX}",
        "test/classes.txt": "pit\ndent",
        "classes.txt": "crack\npit",
    }
    run_command(
        "flawline", "check", write_files(tmp_path / "data", files), "--coco", tmp_path / "read.json"
    )
    exported = json.loads((tmp_path / "read.json").read_text())
    classes = {item["id"]: item["name"] for item in exported["categories"]}
    splits = {item["id"]: item["split"] for item in exported["images"]}
    boxes_by_split = {
        splits[item["image_id"]]: (classes[item["category_id"]], item["bbox"])
        for item in exported["annotations"]
    }
    assert boxes_by_split == {
        "train": ("crack", box["bbox"]),
        "val": ("pit", box["bbox"]),
        "test": ("dent", box["bbox"]),
    }
