"""The ingest stage, from a data directory to the packed data set."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.datasets import write_voc_image

from flawline import FlawlineError
from flawline.config.params import IngestParams
from flawline.data.dataset import Dataset
from flawline.pipeline.stages.ingest import run_ingest
from flawline.structures.records import read_records
from flawline.utils.files import compute_fingerprint

BOX = (4, 5, 20, 30)


@pytest.fixture
def data_directory(tmp_path):
    root = tmp_path / "data"
    for index in range(10):
        write_voc_image(root, f"crack{index}", [("crack", BOX)])
        write_voc_image(root, f"good{index}", [])
    for index in range(5):
        write_voc_image(root, f"pit{index}", [("pit", BOX), ("crack", BOX)])
    return root


def ingest_dataset(data_directory, **settings):
    """Run ingest in the parent of `data_directory`, and return its output."""
    output_directory = data_directory.parent / "artifacts" / "ingest"
    output_directory.mkdir(parents=True, exist_ok=True)
    run_ingest(
        IngestParams(data=str(data_directory), **settings),
        data_directory.parent / "splits.json",
        output_directory,
    )
    return Dataset(output_directory)


def get_records_by_stem(dataset):
    return {Path(record.name).stem: record for record in dataset.index.records}


def ingest_splits(data_directory, **settings):
    """Run ingest, and return each image's split by its stem."""
    return {
        stem: record.split
        for stem, record in get_records_by_stem(ingest_dataset(data_directory, **settings)).items()
    }


def read_audit_actions(data_directory):
    details = read_records(data_directory.parent / "artifacts" / "ingest")["ingest"].details
    return [finding["action"] for finding in details["findings"]]


def write_split_lists(data_directory, **lists):
    (data_directory / "ImageSets/Main").mkdir(parents=True)
    for name, stems in lists.items():
        (data_directory / f"ImageSets/Main/{name}.txt").write_text(
            "\r\n".join(stems) + "\r\n\r\n", "utf-8-sig"
        )


def test_the_split_is_stratified_and_keeps_good_parts(data_directory):
    counts = Counter(
        (stem.rstrip("0123456789"), split) for stem, split in ingest_splits(data_directory).items()
    )
    for stratum, expected in {"crack": [6, 2, 2], "good": [6, 2, 2], "pit": [3, 1, 1]}.items():
        assert [counts[stratum, split] for split in ("train", "val", "test")] == expected


def test_the_seed_determines_the_splits(data_directory):
    assert (
        ingest_splits(data_directory)
        == ingest_splits(data_directory)
        != ingest_splits(data_directory, seed=1)
    )


def test_boxes_and_images_are_packed_without_modifying_the_source(data_directory):
    before = compute_fingerprint(data_directory)
    dataset = ingest_dataset(data_directory)
    record = get_records_by_stem(dataset)["pit0"]
    assert dataset.index.classes == ["crack", "pit"]
    assert (record.boxes, record.labels) == ([BOX, BOX], [1, 0])
    assert dataset.read_image(record).shape == (48, 64)
    assert compute_fingerprint(data_directory) == before


def test_one_color_image_selects_three_channels(data_directory):
    assert ingest_dataset(data_directory).index.channels == 1
    write_voc_image(data_directory, "red", [], is_color=True)
    assert ingest_dataset(data_directory).index.channels == 3


def test_split_lists_determine_the_splits(data_directory):
    write_voc_image(data_directory, "bare", [])
    write_split_lists(
        data_directory, train=["crack0", "bare"], val=["crack1.jpg"], test=["JPEGImages\\pit0"]
    )
    assert ingest_splits(data_directory) == {
        "crack0": "train",
        "bare": "train",
        "crack1": "val",
        "pit0": "test",
    }
    assert read_audit_actions(data_directory) == ["excluded: in no split list"] * 22


def test_a_missing_split_is_sampled_from_the_training_images(data_directory):
    write_split_lists(
        data_directory, trainval=[f"crack{index}" for index in range(10)], test=["pit0"]
    )
    assert Counter(ingest_splits(data_directory).values()) == {"train": 8, "val": 2, "test": 1}


def test_a_training_image_never_counts_as_a_test_image(data_directory):
    shutil.copy(data_directory / "JPEGImages/crack0.jpg", data_directory / "JPEGImages/crack5.jpg")
    write_split_lists(
        data_directory,
        train=["crack0", "crack1"],
        val=["crack2"],
        test=["crack1", "crack5", "pit0"],
    )
    assert [stem for stem, split in ingest_splits(data_directory).items() if split == "test"] == [
        "pit0"
    ]


def test_unlabelled_images_require_a_policy(data_directory):
    write_voc_image(data_directory, "OK/fine", None)
    assert "fine" in ingest_splits(data_directory)
    write_voc_image(data_directory, "new", None)
    with pytest.raises(FlawlineError, match=r"1 of 27 images.*new\.jpg.*ingest\.unlabelled"):
        ingest_dataset(data_directory)
    assert "new" not in ingest_splits(data_directory, unlabelled="skip")
    assert get_records_by_stem(ingest_dataset(data_directory, unlabelled="good"))["new"].boxes == []


def test_a_repeated_image_name_is_resolved_by_directory(data_directory):
    write_voc_image(data_directory, "monday/part 一", [("crack", BOX)])
    write_voc_image(data_directory, "tuesday/part 一", [])
    labels = {record.name: record.labels for record in ingest_dataset(data_directory).index.records}
    assert labels["JPEGImages/monday/part 一.jpg"] == [0]
    assert labels["JPEGImages/tuesday/part 一.jpg"] == []


def test_boxes_are_sanitized_and_reported_in_the_audit(data_directory):
    boxes = [BOX, BOX, (-2, 0, 70, 10), (5, 5, 5, 9), (30, 40, 10, 20)]
    write_voc_image(data_directory, "odd", [("crack", box) for box in boxes])
    assert get_records_by_stem(ingest_dataset(data_directory))["odd"].boxes == [
        BOX,
        (0, 0, 64, 10),
        (10, 20, 30, 40),
    ]
    assert [action.split()[0] for action in read_audit_actions(data_directory)] == [
        "dropped",
        "clipped",
        "dropped",
    ]


def test_corrupt_files_are_excluded_up_to_the_error_limit(data_directory):
    image = data_directory / "JPEGImages/pit1.jpg"
    image.write_bytes(image.read_bytes()[:900])
    assert "pit1" not in ingest_splits(data_directory)
    assert read_audit_actions(data_directory) == [
        "excluded: JPEGImages/pit1.jpg is truncated, corrupt or not an image. "
        "Copy or export it again."
    ]
    (data_directory / "Annotations/crack3.xml").write_text("<")
    with pytest.raises(FlawlineError, match=r"(?s)2 files cannot.*crack3\.xml.*pit1\.jpg"):
        ingest_dataset(data_directory, unlabelled="good")


def test_the_split_manifest_keeps_earlier_splits(data_directory):
    before = ingest_splits(data_directory)
    for index in range(10, 30):
        write_voc_image(data_directory, f"crack{index}", [("crack", BOX)])
    assert before.items() <= ingest_splits(data_directory).items()


def test_an_untrainable_directory_is_rejected(tmp_path):
    root = tmp_path / "data"
    with pytest.raises(FlawlineError, match="is not a directory"):
        ingest_dataset(root)
    root.mkdir()
    with pytest.raises(FlawlineError, match="holds no images"):
        ingest_dataset(root)
    write_voc_image(root, "only", [("crack", BOX)])
    with pytest.raises(FlawlineError, match="val split has no labelled defect"):
        ingest_dataset(root)
    with pytest.raises(FlawlineError, match="overlaps"):
        run_ingest(
            IngestParams(data=str(tmp_path)), "splits.json", tmp_path / "artifacts" / "ingest"
        )


def test_part_ids_come_from_group_by_and_split_groups_also_from_copies(data_directory):
    images = data_directory / "JPEGImages"
    shutil.copy(images / "crack0.jpg", images / "crack1.jpg")
    index = ingest_dataset(data_directory).index
    assert {record.part_id for record in index.records} == {None}
    assert not index.has_part_ids

    dataset = ingest_dataset(data_directory, group_by=r"(?:crack|good)(\d)", seed=1)
    records = get_records_by_stem(dataset)
    stems = ["crack0", "good0", "crack1", "good1", "crack2", "pit0"]
    assert dataset.index.has_part_ids
    assert [records[stem].part_id for stem in stems] == ["0", "0", "1", "1", "2", None]
    assert [records[stem].split_group for stem in stems] == [0, 0, 0, 0, 2, 20]
