"""Mask files, and the layouts of published data sets."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from support.annotations import BOX, make_mask, write_with_images
from support.datasets import (
    get_splits_by_name,
    make_noise_image,
    read_annotations,
    scan_directory,
    write_files,
)

from flawline import FlawlineError
from flawline.data.formats.mask_decoding import decode_mask
from flawline.data.formats.types import LabelError

OTHER_BOX = (40, 10, 56, 24)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)


def blur_mask(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 0.6)


def paint_mask(color, background=(0, 0, 0)):
    """Return BOX in the RGB `color`, as a BGR image."""
    return np.where(make_mask(BOX)[..., None], color[::-1], background[::-1]).astype(np.uint8)


def read_masks(root, masks, **extra_files):
    """Write one image for each of `masks`, and return each image's objects."""
    files = {f"images/p{index}.png": make_noise_image(index) for index in range(len(masks))}
    files |= {f"masks/p{index}.png": pixels for index, pixels in enumerate(masks)}
    return list(read_annotations(write_files(root, files | extra_files)).values())


def test_each_masks_encoding_is_decided_separately(tmp_path):
    masks = [
        make_mask(BOX, value=1),
        make_mask(BOX),
        blur_mask(make_mask(BOX)),
        blur_mask(make_mask(BOX, value=90)),
        np.dstack([make_mask()] * 3 + [make_mask(BOX)]),
        make_mask(BOX).astype(np.uint16) * 257,
    ]
    assert read_masks(tmp_path, [*masks, make_mask()]) == [[("defect", BOX)]] * len(masks) + [[]]


def test_mask_values_are_classes_despite_thin_or_blurred_regions(tmp_path):
    line = (8, 5, 24, 6)
    masks = [
        make_mask(BOX, value=200) + make_mask(line, value=100),
        blur_mask(make_mask(BOX, value=100) + make_mask(OTHER_BOX, value=200)),
    ]
    assert list(map(sorted, read_masks(tmp_path, masks))) == [
        [("100", line), ("200", BOX)],
        [("100", BOX), ("200", OTHER_BOX)],
    ]


def test_jpeg_masks_are_recognized_by_their_content(tmp_path):
    pixels = np.pad(make_mask(BOX), (0, 100))
    image = cv2.resize(make_noise_image(0), pixels.shape[::-1])
    write_files(tmp_path, {"camera/a.png": image, "drawn/a.jpg": pixels})
    assert read_annotations(tmp_path) == {"camera/a.png": [("defect", BOX)]}


def test_a_black_jpeg_mask_is_empty_despite_rounding(tmp_path):
    Image.fromarray(make_mask()).save(path := tmp_path / "a.jpg", quality=70)
    assert cv2.imread(str(path)).all()
    assert not decode_mask(path).has_foreground


def test_a_mask_with_only_a_low_intensity_trace_is_excluded(tmp_path):
    files = {f"images/p{index:02}.png": make_noise_image(index) for index in range(20)}
    files |= {f"masks/p{index:02}.png": make_mask(BOX) for index in range(20)}
    files["masks/p00.png"] = blur_mask(make_mask((9, 9, 11, 11), value=150))
    scan = scan_directory(write_files(tmp_path, files))
    assert sorted(scan.splits) == list(range(1, 20))
    assert "p00.png is not empty" in scan.errors[0].text


@given(arrays(np.uint8, SHAPES))
def test_any_foreground_is_detected(tmp_path_factory, pixels):
    path = write_files(tmp_path_factory.mktemp("mask"), {"a.png": pixels}) / "a.png"
    try:
        has_foreground = decode_mask(path).has_foreground
    except LabelError:
        has_foreground = True
    assert has_foreground == pixels.any()


def test_a_background_other_than_black_needs_a_label_map(tmp_path):
    masks = [255 - make_mask(BOX), 255 - make_mask()]
    with pytest.raises(FlawlineError, match=r"background is ambiguous.*labelmap\.txt"):
        read_masks(tmp_path, masks)
    label_map = {"labelmap.txt": "background:255,255,255::\npit:0,0,0::"}
    assert read_masks(tmp_path, masks, **label_map) == [[("pit", BOX)], []]


def test_cvat_label_map_names_the_mask_colors(tmp_path):
    files = {
        "SegmentationClass/a 1.png": paint_mask((250, 50, 83)),
        "SegmentationObject/a 1.png": paint_mask((128, 0, 0)),
        "SegmentationClass/b.png": make_mask(),
        "labelmap.txt": "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\npit:250,50,83::",
    }
    assert list(read_annotations(write_with_images(tmp_path, files)).values()) == [
        [("pit", BOX)],
        [],
    ]
    write_files(tmp_path, {"SegmentationClass/b.png": paint_mask((1, 2, 3))})
    with pytest.raises(FlawlineError, match=r"b\.png: the mask value #010203 matches no class"):
        read_annotations(tmp_path)


def test_labelme2voc_class_list_names_the_palette_indices(tmp_path):
    files = {
        "SegmentationClass/b.png": make_mask(),
        "SegmentationClassNpy/b.npy": b"\x93NUMPY",
        "SegmentationClassVisualization/b.jpg": make_noise_image(2, is_color=True),
        "class_names.txt": "_background_\npit\ndent",
    }
    indexed = Image.fromarray(make_mask(BOX, value=2)).convert("P")
    indexed.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    indexed.save(write_with_images(tmp_path, files) / "SegmentationClass/a 1.png")
    assert read_annotations(tmp_path) == {"images/a 1.jpg": [("dent", BOX)], "images/b.jpg": []}


def test_cvat_subset_resolves_a_repeated_image_name(tmp_path):
    shape = '<mask label="c" left="6" top="6" width="18" height="2" rle="2, 16, 2, 16"/>'
    elements = (
        f'<image name="0.png" subset="Train"/><image name="0.png" subset="Test">{shape}</image>'
    )
    files = {"images/Train/0.png": make_noise_image(0), "images/Test/0.png": make_noise_image(1)}
    write_files(tmp_path, files | {"annotations.xml": f"<annotations>{elements}</annotations>"})
    assert list(read_annotations(tmp_path).values()) == [[("c", (8, 6, 24, 8))], []]


def test_mvtec_loco_layout_gives_classes_and_splits(tmp_path):
    names = ["train/good/000", "validation/good/000", "test/logical/000", "test/structural/001"]
    files = {f"{name}.png": make_noise_image(index) for index, name in enumerate(names)}
    files |= {
        "ground_truth/logical/000/000.png": make_mask(BOX),
        "ground_truth/structural/001/000.png": make_mask(BOX),
        "ground_truth/structural/001/001.png": make_mask(OTHER_BOX, value=254),
        "defects_config.json": [{"defect_name": "missing_nut", "pixel_value": 254}],
    }
    scan = scan_directory(write_files(tmp_path, files))
    assert [image.objects for image in scan.images] == [
        [("logical", BOX)],
        [("structural", BOX), ("structural", OTHER_BOX)],
        [],
        [],
    ]
    assert [scan.splits[index] for index in range(4)] == ["test", "test", "train", "val"]


def test_visa_layout_uses_the_split_with_defects_in_train(tmp_path):
    names = [f"nut/Data/Images/{name}.JPG" for name in ("Anomaly/0", "Anomaly/1", "Normal/0")]
    files = {name: make_noise_image(index) for index, name in enumerate(names)}
    files |= {f"nut/Data/Masks/Anomaly/{index}.png": make_mask(BOX, value=1) for index in range(2)}
    labels = ["anomaly", "anomaly", "normal"]
    for table, splits in {"1cls": "test test train", "2cls": "train test test"}.items():
        rows = map(",".join, zip(splits.split(), labels, names, [""] * 3, strict=True))
        files[f"split_csv/{table}.csv"] = "\n".join(["split,label,image,mask", *rows])
    scan = scan_directory(write_files(tmp_path, files))
    assert get_splits_by_name(scan) == dict(zip(names, ["train", "test", "test"], strict=True))
    assert [len(image.objects) for image in scan.images] == [1, 1, 0]


def test_dagm_defect_needs_its_mask(tmp_path):
    files = {
        "Train/0001.PNG": make_noise_image(1),
        "Train/0002.PNG": make_noise_image(2),
        "Train/Label/0002_label.PNG": make_mask(BOX),
        "Train/Label/Labels.txt": "1\n0001\t0\t0001.PNG\t0\t0\n"
        "0002\t1\t0002.PNG\t0\t0002_label.PNG",
    }
    assert list(read_annotations(write_files(tmp_path, files)).values()) == [[], [("defect", BOX)]]
    (tmp_path / "Train/Label/0002_label.PNG").unlink()
    assert list(read_annotations(tmp_path, unlabelled="good")) == ["Train/0001.PNG"]


def test_masks_match_repeated_image_names_by_directory(tmp_path):
    blurred_mask = cv2.GaussianBlur(make_mask(BOX), (0, 0), 0.6)
    files = {
        f"test/{name}/000.png": make_noise_image(index)
        for index, name in enumerate(["good", "cut", "hole"])
    }
    files |= {
        "reference/cut/000_mask.png": blurred_mask,
        "reference/hole/000_mask.png": make_mask((1, 1, 4, 4)),
    }
    assert read_annotations(write_files(tmp_path, files)) == {
        "test/cut/000.png": [("cut", BOX)],
        "test/good/000.png": [],
        "test/hole/000.png": [("hole", (1, 1, 4, 4))],
    }


def test_palette_indices_are_classes(tmp_path):
    indexed = Image.fromarray(make_mask(BOX, value=1) + make_mask((40, 0, 50, 9), value=2)).convert(
        "P"
    )
    indexed.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    indexed.save(write_with_images(tmp_path, {"b.png": make_mask()}) / "a 1.png")
    assert read_annotations(tmp_path)["images/a 1.jpg"] == [("1", BOX), ("2", (40, 0, 50, 9))]
