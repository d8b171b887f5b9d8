"""A detection's polygon, traced in a dense output in and around its box."""

import cv2
import numpy as np

from flawline.postprocess.anomalies import LEVEL_FRACTION, compute_logits
from flawline.postprocess.contours import find_contours, join_rings
from flawline.postprocess.maps import TiledMap
from flawline.structures.boxes import get_box_sizes
from flawline.structures.prediction import convert_box_to_ring

_MIN_MARGIN, _MARGIN_FRACTION = 4, 0.1  # around a box: in pixels, and of its side
_MIN_MASK_CONTRAST = 0.005  # between the peak and the lowest cell; a flatter mask shows no outline
_MIN_AREA_FRACTION = 0.05  # of the largest ring's area; smaller components and holes are noise
_MIN_INSIDE_FRACTION = 0.5  # of a ring's vertices; a ring with fewer in the box is a neighbour's
_MAX_RING_COUNT = 16
_SIMPLIFICATION_TOLERANCE = 0.1  # cells


def trace_mask_polygon(mask: TiledMap, box: np.ndarray) -> np.ndarray:
    """Return the ring (K, 2) where `mask` falls to half of its peak in `box` (4,).

    The peak is measured from the lowest cell around the box, so that a faint defect has a ring
    too. Returns the box's corners if the mask shows nothing there.
    """
    sizes = get_box_sizes(box)
    if not sizes.all():
        return convert_box_to_ring(box)
    margins = np.maximum(_MARGIN_FRACTION * sizes, _MIN_MARGIN)
    values, origin = mask.sample_window(box + np.concatenate([-margins, margins]))
    peak, background = _find_peak(values, origin, mask.stride, box), float(values.min())
    if peak - background < _MIN_MASK_CONTRAST:
        return convert_box_to_ring(box)
    return _trace_polygon(values, origin, mask.stride, (peak + background) / 2, box)


def trace_anomaly_polygon(anomaly_map: TiledMap, box: np.ndarray, background: float) -> np.ndarray:
    """Return the ring (K, 2) of the region in `box` (4,), whose map has the logit `background`."""
    stride = anomaly_map.stride
    window = box + np.array([-1, -1, 1, 1]) * stride
    logits, origin = anomaly_map.sample_window(window, compute_logits)
    peak = _find_peak(logits, origin, stride, box)
    if peak <= background:
        return convert_box_to_ring(box)
    level = background + LEVEL_FRACTION * (peak - background)
    return _trace_polygon(logits, origin, stride, level, box)


def _find_peak(values: np.ndarray, origin: np.ndarray, stride: int, box: np.ndarray) -> float:
    """Return the highest of the cells `values` (H, W), which start at `origin`, in `box`."""
    start, end = np.maximum(box.reshape(2, 2) - origin, 0) / stride
    (x0, y0), (x1, y1) = np.floor(start).astype(int), np.ceil(end).astype(int)
    return float(values[y0:y1, x0:x1].max(initial=-np.inf))


def _trace_polygon(
    values: np.ndarray, origin: np.ndarray, stride: int, level: float, box: np.ndarray
) -> np.ndarray:
    """Return the contours of `values` at `level` that belong to `box`, as one ring in pixels.

    All major components are kept, so that a crack with gaps is measured over its whole length.
    """
    rings = [ring * stride + origin.astype(np.float32) for ring in find_contours(values, level)]
    start, end = box[:2] - stride, box[2:] + stride
    rings = [
        ring
        for ring in rings
        if ((ring >= start) & (ring <= end)).all(axis=1).mean() >= _MIN_INSIDE_FRACTION
    ]
    rings.sort(key=cv2.contourArea, reverse=True)
    # The largest ring is a hole if the outer ring lies around the box, and has been dropped.
    if not rings or (max_area := cv2.contourArea(rings[0], oriented=True)) <= 0:
        return convert_box_to_ring(box)
    return join_rings(
        [
            _simplify_ring(ring, _SIMPLIFICATION_TOLERANCE * stride)
            for ring in rings[:_MAX_RING_COUNT]
            if cv2.contourArea(ring) >= _MIN_AREA_FRACTION * max_area
        ]
    )


def _simplify_ring(ring: np.ndarray, tolerance: float) -> np.ndarray:
    """Return `ring` with fewer vertices within `tolerance` pixels, unless that collapses it."""
    simplified = cv2.approxPolyDP(ring, tolerance, True)[:, 0]
    return simplified if len(simplified) >= 3 else ring
