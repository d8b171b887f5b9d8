"""Data with no or few defects passes through the stages before training."""

import numpy as np
import pytest
from support.datasets import make_noise_image, scan_directory, write_files
from support.evaluation import make_record

from flawline import FlawlineError
from flawline.config.params import Params
from flawline.data.dataset import Dataset
from flawline.data.input_geometry import select_input_geometry
from flawline.models.spec import ANCHORS_FILE, Anchors
from flawline.pipeline.stages.anchors import run_anchors
from flawline.pipeline.stages.augment import run_augment
from flawline.pipeline.stages.enhance import run_enhance
from flawline.pipeline.stages.ingest import run_ingest
from flawline.structures.geometry import InputGeometry
from flawline.structures.polygons import encode_outline, rasterize_outline, trace_outline

MASK = np.pad(255 * np.eye(20, dtype=np.uint8), ((5, 23), (7, 37)))


def make_images(directory, seeds):
    return {f"{directory}/{seed}.png": make_noise_image(seed) for seed in seeds}


def make_defects(directory, seeds):
    masks = {f"ground_truth/crack/{seed}_mask.png": MASK for seed in seeds}
    return make_images(directory, seeds) | masks


def run_stages(tmp_path, files):
    """Run ingest, enhance, augment and anchors, and return the data set and the anchors."""
    data_directory = write_files(tmp_path / "data", files)
    params = Params(ingest={"data": str(data_directory)})
    directories = [
        tmp_path / "artifacts" / name for name in ("ingest", "enhance", "aug", "anchors")
    ]
    for directory in directories:
        directory.mkdir(parents=True)
    ingest, enhance, augment, anchors = directories
    run_ingest(params.ingest, tmp_path / "splits.json", ingest)
    run_enhance(params.enhance, ingest, enhance)
    run_augment(params.augment, ingest, enhance, augment)
    run_anchors(params.anchors, ingest, anchors)
    return Dataset(ingest), Anchors.read(anchors / ANCHORS_FILE)


def list_defect_splits(dataset):
    return [record.split for record in dataset.index.records if record.labels]


def test_good_parts_alone_get_default_levels(tmp_path):
    dataset, anchors = run_stages(tmp_path, make_images("good", range(10)))
    assert dataset.index.classes == []
    assert dataset.index.geometry == InputGeometry((64, 64))
    assert [level.stride for level in anchors.levels] == [8, 16, 32]


def test_defects_in_test_only_stay_there(tmp_path):
    files = make_images("train/good", range(8)) | make_images("test/good", [8, 9])
    dataset, _ = run_stages(tmp_path, files | make_defects("test/crack", [10, 11]))
    assert dataset.index.classes == ["crack"]
    assert list_defect_splits(dataset) == ["test", "test"]
    assert not dataset.index.has_outlines


@pytest.mark.parametrize("seeds", [[10], [10, 11]])
def test_first_defects_go_to_train_with_their_outlines(tmp_path, seeds):
    files = make_images("images/good", range(10)) | make_defects("images/crack", seeds)
    dataset, _ = run_stages(tmp_path, files)
    assert list_defect_splits(dataset) == ["train"] * len(seeds)
    assert dataset.index.has_outlines
    target = next(record for record in dataset.index.records if record.labels).get_target()
    assert np.array_equal(255 * rasterize_outline(target.outlines[0], (64, 48)), MASK)


def test_unlabelled_images_must_be_marked_as_good(tmp_path):
    write_files(tmp_path, make_images("camera", range(5)))
    with pytest.raises(FlawlineError, match="To start from good parts alone"):
        scan_directory(tmp_path)
    assert scan_directory(tmp_path, unlabelled="good").get_untrainable_reason() is None


def test_two_good_parts_leave_the_test_split_empty(tmp_path):
    scan = scan_directory(write_files(tmp_path, make_images("good", range(2))))
    assert "test split has no labelled defect and no good image" in scan.get_untrainable_reason()


@pytest.mark.parametrize(("thickness", "expected_side"), [(None, 256), (1, 640), (2, 320)])
def test_hairline_in_loose_box_keeps_one_pixel_of_thickness(thickness, expected_side):
    outlines = thickness and [encode_outline(trace_outline(np.ones((thickness, 35))))]
    record = make_record("a", [(0, 0, 35, 35)], size=(640, 640), outlines=outlines)
    assert select_input_geometry([record], None).input_size == (expected_side, expected_side)
