"""The synthetic sample: a machined surface with low-contrast cracks, pits and scratches."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from xml.etree.ElementTree import Element, ElementTree, SubElement

import cv2
import numpy as np
from pydantic import Field

from flawline.config.base import Section, Seed

_SUBPIXEL_BITS = 4


class SampleParams(Section):
    """The content of `sample.yaml`. `images` is a count, and `size` each image's side in pixels."""

    images: Annotated[int, Field(ge=20, le=100_000)] = 300
    size: Annotated[int, Field(ge=96, le=4096)] = 160
    good_fraction: Annotated[float, Field(ge=0, le=0.9)] = 0.3
    seed: Seed = 0


def generate_sample(params: SampleParams, directory: Path) -> None:
    """Write the sample to `directory` in the Pascal VOC layout."""
    image_directory = directory / "JPEGImages"
    annotation_directory = directory / "Annotations"
    image_directory.mkdir(parents=True, exist_ok=True)
    annotation_directory.mkdir(exist_ok=True)
    for index in range(params.images):
        rng = np.random.default_rng([params.seed, index])
        image, annotation = _generate_part(params.size, params.good_fraction, rng)
        stem = f"part_{index:04}"
        (image_directory / f"{stem}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
        ElementTree(annotation).write(annotation_directory / f"{stem}.xml")


def _generate_reflectance(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return (size, size) factors near 1: lathe marks around a centre outside the image."""
    y, x = np.mgrid[:size, :size].astype(np.float32)
    center_angle = rng.uniform(0, 2 * np.pi)
    center_distance = size * rng.uniform(1.5, 4)
    radius = np.hypot(
        x - center_distance * np.cos(center_angle), y - center_distance * np.sin(center_angle)
    )
    radial_profile = rng.normal(0, 0.025, 2 * size)
    lathe_marks = np.interp(radius - radius.min(), np.arange(2 * size), radial_profile)
    grain = rng.normal(0, 0.015, (size, size))
    return 1 + lathe_marks + grain


def _generate_illumination(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return (size, size) grey levels that fall off from a random point."""
    y, x = np.mgrid[:size, :size] / size - rng.uniform(0, 1, (2, 1, 1))
    return rng.uniform(120, 190) * (0.5 + 0.5 * np.exp(-(x**2 + y**2) / rng.uniform(0.3, 1)))


def _draw_polyline(
    mask: np.ndarray, angle_changes: np.ndarray, segment_length: float, rng: np.random.Generator
) -> None:
    """Draw one segment per element of `angle_changes` (radians), at a random location."""
    angles = rng.uniform(0, 2 * np.pi) + angle_changes.cumsum()
    path = (segment_length * np.column_stack([np.cos(angles), np.sin(angles)])).cumsum(axis=0)
    path -= path.min(axis=0)
    path += rng.uniform(3, np.maximum(4, len(mask) - 4 - path.max(axis=0)))
    points = (path * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(mask, [points], False, 255, 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_crack(mask: np.ndarray, rng: np.random.Generator) -> float:
    angle_changes = np.diff(rng.normal(0, 0.7, rng.integers(9, 18)))
    _draw_polyline(mask, angle_changes, 3.5, rng)
    return -rng.uniform(0.18, 0.32)


def _draw_scratch(mask: np.ndarray, rng: np.random.Generator) -> float:
    angle_changes = np.full(rng.integers(9, 20), rng.normal(0, 0.015))
    _draw_polyline(mask, angle_changes, 4, rng)
    return rng.uniform(0.16, 0.3)


def _draw_pit(mask: np.ndarray, rng: np.random.Generator) -> float:
    center = rng.integers(10, len(mask) - 10, 2)
    radii = rng.integers(2, 6, 2)
    cv2.ellipse(mask, center.tolist(), radii.tolist(), rng.uniform(0, 180), 0, 360, 255, -1)
    return -rng.uniform(0.15, 0.3)


# Each function draws its shape into a mask, and returns the relative change in brightness.
_DRAW_FUNCTIONS: dict[str, Callable[[np.ndarray, np.random.Generator], float]] = {
    "crack": _draw_crack,
    "pit": _draw_pit,
    "scratch": _draw_scratch,
}


def _generate_part(
    size: int, good_fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, Element]:
    """Return a uint8 (size, size) image and its Pascal VOC annotation."""
    reflectance = _generate_reflectance(size, rng)
    annotation = Element("annotation")
    defect_count = 0 if rng.random() < good_fraction else rng.integers(1, 4)
    for _ in range(defect_count):
        class_name = str(rng.choice(list(_DRAW_FUNCTIONS)))
        mask = np.zeros((size, size), np.uint8)
        contrast = _DRAW_FUNCTIONS[class_name](mask, rng)
        cv2.GaussianBlur(mask, (0, 0), 0.5, dst=mask)
        reflectance *= 1 + contrast * mask / 255
        x, y, width, height = cv2.boundingRect(mask)
        element = SubElement(annotation, "object")
        SubElement(element, "name").text = class_name
        box = SubElement(element, "bndbox")
        for tag, value in {"xmin": x, "ymin": y, "xmax": x + width, "ymax": y + height}.items():
            SubElement(box, tag).text = str(value)
    image = (reflectance * _generate_illumination(size, rng)).clip(0, 255).astype(np.uint8)
    return image, annotation
