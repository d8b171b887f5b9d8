"""Generate 640 px images with faint hairlines inside loose boxes, in COCO format.

    python benchmarks/hairlines.py DIRECTORY [--outlines] [--images 300]

The images are the same with and without `--outlines`, which adds each hairline's polygon.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

IMAGE_SIDE = 640
BOX_SIDE = 35
HAIRLINE_SIZE = (26.0, 1.2)  # length and width in pixels
CONTRAST_RANGE = (14, 30)  # grey levels
NOISE_SIGMA = 4
SUPERSAMPLING = 8


def generate_surface(rng: np.random.Generator) -> np.ndarray:
    """Return a float grey image with texture at two scales."""
    shape = IMAGE_SIDE, IMAGE_SIDE
    fine = cv2.GaussianBlur(rng.normal(0, 30, shape), (0, 0), 1.5)
    coarse = cv2.GaussianBlur(rng.normal(0, 150, shape), (0, 0), 8)
    return 130 + fine + coarse


def draw_hairline(image: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    """Darken one hairline in `image`, and return its COCO box and polygon."""
    x, y = rng.integers(0, IMAGE_SIDE - BOX_SIDE, 2).tolist()
    corners = cv2.boxPoints(((BOX_SIDE / 2, BOX_SIDE / 2), HAIRLINE_SIZE, rng.uniform(0, 180)))
    canvas = np.zeros((BOX_SIDE * SUPERSAMPLING,) * 2, np.float32)
    cv2.fillConvexPoly(canvas, (corners * SUPERSAMPLING).round().astype(np.int32), 1)
    coverage = cv2.resize(canvas, (BOX_SIDE, BOX_SIDE), interpolation=cv2.INTER_AREA)
    image[y : y + BOX_SIDE, x : x + BOX_SIDE] -= rng.uniform(*CONTRAST_RANGE) * coverage
    polygon = (corners + np.array([x, y])).ravel().round(2).tolist()
    return {"bbox": [x, y, BOX_SIDE, BOX_SIDE], "segmentation": [polygon]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--outlines", action="store_true")
    parser.add_argument("--images", type=int, default=300)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True)

    rng = np.random.default_rng(0)
    images, annotations = [], []
    for index in range(arguments.images):
        image, name = generate_surface(rng), f"{index:04}.png"
        annotation = draw_hairline(image, rng)
        if not arguments.outlines:
            del annotation["segmentation"]
        image += rng.normal(0, NOISE_SIGMA, image.shape)
        cv2.imwrite(str(arguments.output_directory / name), image.clip(0, 255).astype(np.uint8))
        images.append({"id": index, "file_name": name, "width": IMAGE_SIDE, "height": IMAGE_SIDE})
        annotations.append({"id": index, "image_id": index, "category_id": 1, **annotation})
    categories = [{"id": 1, "name": "hairline"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (arguments.output_directory / "annotations.json").write_text(json.dumps(document))


if __name__ == "__main__":
    main()
