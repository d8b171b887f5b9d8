"""Small data directories, and the result of scanning them."""

import json
from xml.sax.saxutils import escape

import cv2
import numpy as np

from flawline import FlawlineError
from flawline.config.params import IngestParams
from flawline.data.ingest.scan import scan_dataset
from flawline.data.ingest.source import open_source


def make_voc_xml(objects, size=(64, 48)):
    """Return a Pascal VOC document. Each of `objects` is a class name and a box."""
    objects_xml = "".join(
        f"<object><name>{escape(name)}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    size_xml = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{size_xml}{objects_xml}</annotation>"


def make_noise_image(seed, is_color=False):
    """Return a 64x48 uint8 image of uniform noise, in grey or in BGR."""
    shape = (48, 64, 3) if is_color else (48, 64)
    return np.random.default_rng(seed).integers(0, 255, shape, np.uint8)


def write_files(root, files):
    """Write `files` by relative path under `root`, and return `root`.

    An array is encoded as an image, text and bytes are written unchanged, and the rest is JSON.
    """
    for name, content in files.items():
        path = root / name
        if isinstance(content, np.ndarray):
            content = cv2.imencode(path.suffix, content)[1].tobytes()
        elif not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return root


def write_voc_image(root, name, objects, is_color=False):
    """Write a 64x48 noise image, and its annotation file unless `objects` is None."""
    write_files(root, {f"JPEGImages/{name}.jpg": make_noise_image(list(name.encode()), is_color)})
    if objects is not None:
        write_files(root, {f"Annotations/{name}.xml": make_voc_xml(objects)})


def scan_directory(location, assignment=None, **settings):
    """Return the scan of `location` under the ingest `settings`, or raise its blocking error."""
    with open_source(str(location)) as root:
        scan = scan_dataset(
            root, IngestParams(**settings), {} if assignment is None else assignment
        )
        if scan.blocking_error:
            raise FlawlineError(scan.blocking_error)
    return scan


def read_annotations(location, **settings):
    """Return the (class name, box) pairs of each valid image, by the image's name."""
    return {image.name: image.objects for image in scan_directory(location, **settings).images}


def get_splits_by_name(scan):
    """Return the split of each image in `scan` that has one, by the image's name."""
    return {scan.images[index].name: split for index, split in scan.splits.items()}


def make_surface_image(seed):
    """Return a uint8 (150, 200) image with a grain that identifies the part `seed`."""
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (150, 200)), (0, 0), 2)
    return np.uint8(120 + 12 * grain / grain.std())


def compress_as_jpeg(image):
    """Return the grey `image` after a round trip through a low-quality JPEG."""
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 0)


# Each turns a `make_surface_image` into a near-duplicate.
NEAR_DUPLICATE_TRANSFORMS = [
    compress_as_jpeg,
    np.fliplr,
    np.flipud,
    np.rot90,
    np.transpose,
    lambda image: cv2.resize(image, (100, 75), interpolation=cv2.INTER_AREA),
    lambda image: np.uint8(image[4:, 6:] * np.linspace(0.4, 0.9, 194)),
]
