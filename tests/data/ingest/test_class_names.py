"""Renaming of classes, and detection of similar class names."""

import pytest
from support.annotations import BOX, YOLO_BOX, write_with_images
from support.datasets import read_annotations

from flawline import FlawlineError
from flawline.data.ingest.class_names import find_similar_names


def test_classes_can_be_renamed_merged_and_dropped(tmp_path):
    root = write_with_images(
        tmp_path, {"a 1.txt": f"0 {YOLO_BOX}\n1 {YOLO_BOX}", "b.txt": f"2 {YOLO_BOX}"}
    )
    assert [name for name, _ in read_annotations(root)["images/a 1.jpg"]] == ["0", "1"]
    renamed = read_annotations(root, classes={0: "pit", 1: "pit", 2: None})
    assert renamed == {"images/a 1.jpg": [("pit", BOX)], "images/b.jpg": []}
    with pytest.raises(FlawlineError, match=r"no box has the class '7'\. The data has: 0, 1, 2"):
        read_annotations(root, classes={7: None})


def test_similar_names_exclude_numbered_and_short_classes():
    names = [
        "crack",
        "carck",
        "rolled-in scale",
        "Rolled_in_scale",
        "type 1",
        "type 2",
        "pit",
        "tip",
    ]
    assert find_similar_names(names) == [("crack", "carck"), ("rolled-in scale", "Rolled_in_scale")]
