"""Annotation files in the layout that each labelling tool writes, for 64x48 images."""

import numpy as np
from support.datasets import make_noise_image, write_files

BOX = (8, 6, 24, 30)
YOLO_BOX = "0.25 0.375 0.25 0.5"  # BOX as a relative centre and size
# BOX in per cent of the image's size.
LABEL_STUDIO_BOX = {"x": 12.5, "y": 12.5, "width": 25, "height": 50, "rectanglelabels": ["裂纹"]}


def write_with_images(root, files):
    """Write `files` beside the images `images/a 1.jpg` and `images/b.jpg`, and return `root`."""
    images = {"images/a 1.jpg": make_noise_image(1), "images/b.jpg": make_noise_image(2)}
    return write_files(root, images | files)


def make_mask(*boxes, value=255):
    """Return a uint8 (48, 64) mask with `value` inside `boxes`."""
    pixels = np.zeros((48, 64), np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = value
    return pixels


def make_coco(*annotations, images=("a 1.jpg", "b.jpg"), class_names=("unused", "裂纹")):
    """Return a COCO document. `annotations` default to the first image and the second class."""
    return {
        "images": [
            {"id": image_id, "file_name": name, "width": 64, "height": 48}
            for image_id, name in enumerate(images, 1)
        ],
        "categories": [
            {"id": category_id, "name": name} for category_id, name in enumerate(class_names, 1)
        ],
        "annotations": [{"image_id": 1, "category_id": 2} | fields for fields in annotations],
    }


def make_cvat_xml(shapes_xml):
    """Return a CVAT export with `shapes_xml` on `a 1.jpg`, and no shape on `b.jpg`."""
    return (
        f'<annotations><image name="x/a 1.jpg" width="64" height="48">{shapes_xml}</image>'
        '<image name="b.jpg" width="64" height="48"/></annotations>'
    )


def make_label_studio_task(*values, image="/data/upload/1/0a1b2c3d-a%201.jpg", **fields):
    """Return a task with one annotation, which has `fields` and one result for each of `values`."""
    results = [{"original_width": 64, "original_height": 48, "value": value} for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results, **fields}]}


def make_labelme(*shapes, **fields):
    """Return a LabelMe document with `fields`. Each of `shapes` is a shape type and its points."""
    return {
        "shapes": [
            {"label": "裂纹", "shape_type": shape_type, "points": points}
            for shape_type, points in shapes
        ],
        "imagePath": "..\\x.jpg",
        "imageWidth": 64,
        "imageHeight": 48,
        **fields,
    }


def make_colabeler_xml(items_xml, labelled="true"):
    """Return a Colabeler document in the GBK encoding, as on Chinese Windows."""
    return (
        '<?xml version="1.0" encoding="GBK"?><doc><path>D:\\数据\\a.png</path>'
        f"<outputs><object>{items_xml}</object></outputs><labeled>{labelled}</labeled></doc>"
    ).encode("gbk")
