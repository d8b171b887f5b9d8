"""The outlines that ingest keeps from each annotation format."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps
from pycocotools import mask as coco_mask
from support.datasets import make_noise_image, scan_directory, write_files

from flawline.data.formats.run_length import decode_coco_runs
from flawline.data.ingest.audit import create_audit
from flawline.structures.polygons import rasterize_outline

TRIANGLE = [[16, 12], [48, 12], [16, 36]]  # 384 pixels
HAIRLINE = np.pad(np.eye(20, dtype=np.uint8), ((5, 23), (7, 37)))


def make_labelme(shape_type, points):
    return {"a.json": {"shapes": [{"label": "cut", "shape_type": shape_type, "points": points}]}}


def make_coco(segmentation):
    item = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 64, 48], "segmentation": segmentation}
    images, categories = [{"id": 1, "file_name": "a.png"}], [{"id": 1, "name": "cut"}]
    return {"coco.json": {"images": images, "categories": categories, "annotations": [item]}}


def make_cvat(element):
    return {"cvat.xml": f'<annotations><image name="a.png">{element}</image></annotations>'}


def make_label_studio(points):
    result = [{"value": {"points": points, "polygonlabels": ["cut"]}}]
    return {"tasks.json": [{"data": {"image": "a.png"}, "annotations": [{"result": result}]}]}


def encode_rle(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return rle | {"counts": rle["counts"].decode()}


@pytest.mark.parametrize(
    ("files", "expected_area"),
    [
        ({"a_mask.png": 255 * HAIRLINE}, 20),
        (make_labelme("polygon", TRIANGLE), 384),
        (make_labelme("polygon", [[-10, 0], [10, 0], [-10, 20]]), 50),
        (make_labelme("circle", [[30, 20], [40, 20]]), 314),
        (make_labelme("linestrip", [[10, 10], [10, 10], [40, 10]]), 60),
        (make_labelme("rectangle", [[10, 10], [40, 20]]), None),
        (make_labelme("point", [[10, 10]]), None),
        (make_coco([np.ravel(TRIANGLE).tolist()]), 384),
        (make_coco(encode_rle(HAIRLINE)), 20),
        (make_coco({"size": [48, 64], "counts": [100, 7, 2965]}), 7),
        (make_coco([[0, 0, 64, 0, 64, 48, 0, 48]]), None),
        (make_coco([[1, 2, 3]]), None),
        (make_cvat('<polygon label="cut" points="16,12;48,12;16,36"/>'), 384),
        (make_cvat('<box label="cut" xtl="20" ytl="20" xbr="40" ybr="24" rotation="30"/>'), 80),
        (make_cvat('<mask label="cut" left="5" top="6" width="3" height="2" rle="1,4,1"/>'), 4),
        (make_label_studio([[25, 25], [75, 25], [25, 75]]), 384),
        ({"a.txt": "0 0.25 0.25 0.75 0.25 0.25 0.75"}, 384),
        ({"a.txt": "0 0.5 0.5 0.25 0.25"}, None),
        ({"labels.csv": "image,rle\na.png,100 12 148 3\n"}, 15),
    ],
)
def test_outline_area_matches_hand_computed_value(tmp_path, files, expected_area):
    scan = scan_directory(write_files(tmp_path, {"a.png": make_noise_image(0), **files}))
    (image,) = scan.images
    assert len(image.objects) == 1
    areas = [rasterize_outline(outline, image.size).sum() for outline in image.outlines.values()]
    assert areas == pytest.approx([expected_area] if expected_area else [], rel=0.005)
    assert create_audit(scan).counts["train"].outline_count == len(areas)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_outline_follows_exif_orientation_and_class_rename(tmp_path, orientation):
    exif, content = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(make_noise_image(0)).save(content, "JPEG", exif=exif)
    write_files(tmp_path, {"a.jpg": content.getvalue(), "a_mask.png": 255 * HAIRLINE})
    (image,) = scan_directory(tmp_path, classes={"defect": "crack"}).images
    mask_image = Image.fromarray(HAIRLINE)
    mask_image.getexif()[ExifTags.Base.Orientation] = orientation
    expected = np.asarray(ImageOps.exif_transpose(mask_image))
    assert np.array_equal(rasterize_outline(image.outlines[image.objects[0]], image.size), expected)


@pytest.mark.parametrize("density", [0.01, 0.5, 0.99])
def test_compressed_rle_matches_pycocotools(density):
    mask = np.random.default_rng(0).random((48, 64)) < density
    assert np.array_equal(decode_coco_runs(encode_rle(mask)["counts"], 64, 48), mask)
