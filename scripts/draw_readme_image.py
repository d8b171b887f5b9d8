"""Draw the README's picture of detections from a finished run on the synthetic sample.

    python scripts/draw_readme_image.py WORKSPACE [--output docs/detections.jpg]

The test images are selected by their labels, never by how well the model does on them.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from flawline import Inspector
from flawline.data.dataset import Dataset
from flawline.inference.inspector import Defect

ZOOM = 2  # the sample's images are too small for legible captions
MARGIN = 6
FONT = cv2.FontFace("sans")
FONT_SIZE = 18
FONT_WEIGHT = 500
CAPTION_HEIGHT = 23
VERDICT_BAR_HEIGHT = 34
JPEG_QUALITY = 92

# Colours are BGR.
WHITE = (255, 255, 255)
BOX_COLOR = (0, 85, 215)
VERDICT_COLORS = {"pass": (60, 125, 25), "fail": (40, 35, 175), "error": (90, 90, 90)}


def select_test_images(ingest_directory: Path) -> list[Path]:
    """Return the first test image with a single defect of each class, then the first good one."""
    dataset = Dataset(ingest_directory)
    records = dataset.get_records("test")
    label_lists = [[label] for label in range(len(dataset.index.classes))] + [[]]
    names = [
        next(record.name for record in records if list(record.labels) == labels)
        for labels in label_lists
    ]
    return [ingest_directory / "sample" / name for name in names]


def draw_defect(canvas: np.ndarray, defect: Defect) -> None:
    """Draw the box, class and score of `defect` in place on the zoomed BGR `canvas`."""
    x0, y0, x1, y1 = (round(ZOOM * coordinate) for coordinate in defect.box)
    cv2.rectangle(canvas, (x0, y0), (x1, y1), BOX_COLOR, 2)
    caption = f"{defect.label} {defect.score:.2f}"
    caption_width = cv2.getTextSize((0, 0), caption, (0, 0), FONT, FONT_SIZE, FONT_WEIGHT)[2] + 8
    left = max(0, min(x0 - 1, canvas.shape[1] - caption_width))
    top = y0 - CAPTION_HEIGHT if y0 >= CAPTION_HEIGHT else y1
    bottom_right = (left + caption_width, top + CAPTION_HEIGHT)
    cv2.rectangle(canvas, (left, top), bottom_right, BOX_COLOR, cv2.FILLED)
    cv2.putText(canvas, caption, (left + 4, top + FONT_SIZE), WHITE, FONT, FONT_SIZE, FONT_WEIGHT)


def draw_panel(inspector: Inspector, image_path: Path) -> np.ndarray:
    """Return the zoomed BGR image with its detections, above a bar that shows its verdict."""
    result = inspector(image_path)
    image = cv2.imread(str(image_path))
    canvas = cv2.resize(image, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC)
    for defect in reversed(result.defects):  # the highest score ends up on top
        draw_defect(canvas, defect)
    bar_shape = (VERDICT_BAR_HEIGHT, canvas.shape[1], 3)
    bar = np.full(bar_shape, VERDICT_COLORS[result.verdict], np.uint8)
    cv2.putText(
        bar, f"verdict: {result.verdict}", (10, 24), WHITE, FONT, FONT_SIZE + 2, FONT_WEIGHT
    )
    margins = ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0))
    return np.pad(np.vstack([canvas, bar]), margins, constant_values=255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--output", type=Path, default=Path("docs/detections.jpg"))
    arguments = parser.parse_args()
    inspector = Inspector.load(arguments.workspace / "artifacts/evaluate/model")
    image_paths = select_test_images(arguments.workspace / "artifacts/ingest")
    panels = [draw_panel(inspector, path) for path in image_paths]
    options = [
        cv2.IMWRITE_JPEG_QUALITY,
        JPEG_QUALITY,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,  # chroma subsampling would blur the boxes and text
    ]
    _, encoded = cv2.imencode(".jpg", np.hstack(panels), options)
    arguments.output.write_bytes(encoded.tobytes())


if __name__ == "__main__":
    main()
