"""Images of one part share a split, and later runs do not move them."""

from collections import Counter

import numpy as np
import pytest
from support.datasets import (
    NEAR_DUPLICATE_TRANSFORMS,
    compress_as_jpeg,
    make_surface_image,
    make_voc_xml,
    scan_directory,
    write_files,
)

from flawline import FlawlineError

DEFECT_XML = make_voc_xml([("pit", (8, 6, 24, 30))], (0, 0))


def write_parts(root, seeds, directory="."):
    images = {f"{directory}/p{seed}.png": make_surface_image(seed) for seed in seeds}
    return write_files(root, images | {f"{directory}/p{seed}.xml": DEFECT_XML for seed in seeds})


def assign_splits_by_stem(root, assignment=None, **settings):
    scan = scan_directory(root, assignment, **settings)
    return {scan.images[index].path.stem: split for index, split in scan.splits.items()}


def test_near_duplicates_are_assigned_to_one_split(tmp_path):
    write_parts(tmp_path, range(20))
    for seed in range(20):
        write_files(
            tmp_path,
            {
                f"q{seed}.png": NEAR_DUPLICATE_TRANSFORMS[seed % 7](make_surface_image(seed)),
                f"q{seed}.xml": DEFECT_XML,
            },
        )
    splits = assign_splits_by_stem(tmp_path)
    assert all(splits[f"p{seed}"] == splits[f"q{seed}"] for seed in range(20))
    assert Counter(splits.values()) == {"train": 24, "val": 8, "test": 8}


@pytest.mark.parametrize(
    ("name", "group_by"),
    [("{}/{}", "folder"), ("x/{}_{}", r"(\d+)_"), ("{}_jpg.rf.{:032}", None)],
)
def test_file_names_define_split_groups(tmp_path, name, group_by):
    for seed in range(20):
        stem = name.format(seed // 4, seed)
        write_files(tmp_path, {f"{stem}.png": make_surface_image(seed), f"{stem}.xml": DEFECT_XML})
    scan = scan_directory(tmp_path, group_by=group_by)
    assert Counter(scan.split_groups) == dict.fromkeys(range(0, 20, 4), 4)
    assert len({(scan.split_groups[index], split) for index, split in scan.splits.items()}) == 5
    with pytest.raises(FlawlineError, match="group_by matches no image"):
        scan_directory(tmp_path, group_by="zzz")


def test_leaked_images_are_excluded_from_a_given_split(tmp_path):
    for directory, seeds in {"train": range(9), "valid": [10, 11], "test": [12, 13]}.items():
        write_parts(tmp_path, seeds, directory)
    write_files(
        tmp_path, {"test/copy.jpg": np.fliplr(make_surface_image(3)), "test/copy.xml": DEFECT_XML}
    )
    scan = scan_directory(tmp_path)
    assert Counter(scan.splits.values()) == {"train": 9, "val": 2, "test": 2}
    assert scan.leak_counts == {"test": 1}
    assert scan.notes == [
        ("test/copy.jpg", "excluded from test: the same part as train/p3.png in train")
    ]
    reassigned_splits = assign_splits_by_stem(tmp_path, given_splits=False)
    assert reassigned_splits["copy"] == reassigned_splits["p3"]


def test_new_images_do_not_change_earlier_splits(tmp_path):
    assignment = {}
    before = {}
    for count in (10, 11, 25, 50):
        after = assign_splits_by_stem(write_parts(tmp_path, range(count)), assignment)
        assert before.items() <= after.items()
        before = after
    assert Counter(before.values()) == {"train": 30, "val": 10, "test": 10}

    test_seed = next(int(stem[1:]) for stem, split in before.items() if split == "test")
    train_seed = next(int(stem[1:]) for stem, split in before.items() if split == "train")
    write_files(
        tmp_path,
        {"again.png": compress_as_jpeg(make_surface_image(test_seed)), "again.xml": DEFECT_XML},
    )
    assert assign_splits_by_stem(tmp_path, assignment) == before | {"again": "test"}
    blend = make_surface_image(test_seed) // 2 + make_surface_image(train_seed) // 2
    scan = scan_directory(
        write_files(tmp_path, {"both.png": blend, "both.xml": DEFECT_XML}), assignment
    )
    assert scan.notes == [
        ("both.png", "excluded: it shows the same part as images in train and test")
    ]
    assert assign_splits_by_stem(tmp_path, assignment) == before | {"again": "test"}
