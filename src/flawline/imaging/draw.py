"""Drawing boxes and polygons, composing contact sheets, and saving them as JPEG."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from flawline.structures.geometry import get_image_size, scale_size

_ORANGE, _CYAN, _WHITE = (0, 110, 255), (255, 220, 0), (255, 255, 255)  # BGR
_FRACTION_BITS = 4  # of a polygon's fixed-point coordinates
_THUMBNAIL_SIDE, _THUMBNAIL_MARGIN = 256, 4  # pixels


def convert_to_bgr(image: np.ndarray) -> np.ndarray:
    """Return a BGR copy (H, W, 3) of the grey or BGR `image`."""
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image.copy()


def shrink_to_fit(image: np.ndarray, max_side: int) -> np.ndarray:
    """Return `image` with its aspect ratio, and with no side longer than `max_side` pixels."""
    scale = min(1, max_side / max(image.shape[:2]))
    return cv2.resize(image, scale_size(get_image_size(image), scale), interpolation=cv2.INTER_AREA)


def draw_boxes(
    image: np.ndarray,
    boxes: np.ndarray | Sequence[Sequence[float]],
    captions: Sequence[str] = (),
    polygons: Sequence[np.ndarray | Sequence[Sequence[float]]] = (),
) -> np.ndarray:
    """Return a BGR copy of `image` with `boxes` (N, 4), and `captions` above the first boxes.

    Each of `polygons` is a ring (K, 2) in the coordinates of the boxes.
    """
    canvas = convert_to_bgr(image)
    thickness = max(1, round(max(image.shape) / 600))
    rounded_boxes = [[round(coordinate) for coordinate in box] for box in boxes]
    for x0, y0, x1, y1 in rounded_boxes:
        cv2.rectangle(canvas, (x0 - 1, y0 - 1), (x1, y1), _ORANGE, thickness)
    for polygon in polygons:  # OpenCV's coordinates are those of the pixels' centres
        points = np.round((np.asarray(polygon) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
        cv2.polylines(canvas, [points], True, _CYAN, thickness, cv2.LINE_AA, _FRACTION_BITS)
    font, font_size = cv2.FontFace("sans"), 11 * thickness
    for (x0, y0, _, _), caption in zip(rounded_boxes, captions, strict=False):
        caption_width = cv2.getTextSize((0, 0), caption, (0, 0), font, font_size)[2] + 4
        x = max(0, min(x0 - 1, canvas.shape[1] - caption_width))
        y = max(0, y0 - font_size - 4)
        cv2.rectangle(canvas, (x, y), (x + caption_width, y + font_size + 3), _ORANGE, cv2.FILLED)
        cv2.putText(canvas, caption, (x + 2, y + font_size), _WHITE, font, font_size)
    return canvas


def create_contact_sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Return a BGR grid of thumbnails. `rows` have equal lengths, and their images equal sizes."""
    return np.vstack([np.hstack([_create_thumbnail(image) for image in row]) for row in rows])


def _create_thumbnail(image: np.ndarray) -> np.ndarray:
    thumbnail = convert_to_bgr(shrink_to_fit(image, _THUMBNAIL_SIDE))
    margins = _THUMBNAIL_MARGIN, _THUMBNAIL_MARGIN
    return np.pad(thumbnail, (margins, margins, (0, 0)), constant_values=255)


def encode_jpeg(image: np.ndarray) -> bytes:
    """Return the grey or BGR `image` as the content of a JPEG file."""
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def save_jpeg(image: np.ndarray, path: Path) -> None:
    """Write `image` to `path`, and create its parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jpeg(image))
