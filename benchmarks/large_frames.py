"""Generate large images with 5 px pits and 900 px scratches, in YOLO format.

python benchmarks/large_frames.py DIRECTORY [--images 24] [--width 4096] [--height 4096]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

CLASS_NAMES = ("pit", "scratch")
GOOD_FRACTION = 0.25
PIT_COUNT = 3
PIT_DIAMETER = 5
SCRATCH_LENGTH = 900
SCRATCH_MARGIN = 460  # minimum distance from a scratch's center to the border


def format_yolo_line(class_name: str, points: np.ndarray, width: int, height: int) -> str:
    """Return the YOLO annotation of the box around `points` (N, 2), which are in pixels."""
    low, high = points.min(axis=0), points.max(axis=0)
    box = np.concatenate([(low + high) / 2, high - low]) / [width, height, width, height]
    return " ".join(map(str, [CLASS_NAMES.index(class_name), *box]))


def generate_image(
    width: int, height: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Return a grey image (height, width) and its YOLO lines, of which a good part has none."""
    illumination = cv2.resize(rng.uniform(110, 170, (4, 4)).astype(np.float32), (width, height))
    texture = cv2.GaussianBlur(rng.standard_normal((height, width), np.float32), (0, 0), 1)
    image = (illumination + 20 * texture).astype(np.uint8)
    if rng.random() < GOOD_FRACTION:
        return image, []

    lines = []
    radius = PIT_DIAMETER // 2
    for corner in rng.integers(0, [width - PIT_DIAMETER, height - PIT_DIAMETER], (PIT_COUNT, 2)):
        cv2.circle(image, (corner + radius).tolist(), radius, 70, cv2.FILLED)
        corners = np.array([corner, corner + PIT_DIAMETER])
        lines.append(format_yolo_line("pit", corners, width, height))

    angle = rng.uniform(0, np.pi)
    center = rng.uniform(SCRATCH_MARGIN, [width - SCRATCH_MARGIN, height - SCRATCH_MARGIN])
    offset = SCRATCH_LENGTH / 2 * np.array([np.cos(angle), np.sin(angle)])
    endpoints = np.array([center - offset, center + offset]).astype(int)
    start, end = endpoints.tolist()
    cv2.line(image, start, end, 210, 2, cv2.LINE_AA)
    corners = np.concatenate([endpoints - 1, endpoints + 2])
    lines.append(format_yolo_line("scratch", corners, width, height))
    return image, lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--images", type=int, default=24, help="number of images")
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--height", type=int, default=4096)
    arguments = parser.parse_args()
    output_directory = arguments.output_directory
    output_directory.mkdir(parents=True)
    (output_directory / "classes.txt").write_text("".join(f"{name}\n" for name in CLASS_NAMES))
    for index in range(arguments.images):
        rng = np.random.default_rng(index)
        image, lines = generate_image(arguments.width, arguments.height, rng)
        cv2.imwrite(str(output_directory / f"{index}.jpg"), image)
        (output_directory / f"{index}.txt").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
