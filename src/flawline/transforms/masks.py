"""The segmentation mask of an augmented sample."""

import math

import numpy as np

from flawline.structures.geometry import Size
from flawline.structures.polygons import rasterize_outline, transform_outline
from flawline.structures.target import Target

UNKNOWN_COVERAGE = -1


def rasterize_target(target: Target, image_size: Size, stride: int = 1) -> np.ndarray:
    """Return the fraction of each `stride` x `stride` cell that the outlines of `target` cover.

    The result is float32 (H / stride, W / stride). It is UNKNOWN_COVERAGE in every cell that a box
    without an outline overlaps. The fractions of several outlines are added, up to 1.
    """
    width, height = image_size[0] // stride, image_size[1] // stride
    mask = np.zeros((height, width), np.float32)
    unknown_regions = []
    for box, outline in zip((target.boxes / stride).tolist(), target.list_outlines(), strict=True):
        x0, y0 = max(0, math.floor(box[0])), max(0, math.floor(box[1]))
        x1, y1 = min(width, math.ceil(box[2])), min(height, math.ceil(box[3]))
        if x1 <= x0 or y1 <= y0:
            continue
        region = mask[y0:y1, x0:x1]
        if outline is None:
            unknown_regions.append(region)
        else:
            local_outline = transform_outline(outline, np.eye(2) / stride, (-x0, -y0))
            np.minimum(region + rasterize_outline(local_outline, (x1 - x0, y1 - y0)), 1, out=region)
    for region in unknown_regions:
        region[:] = UNKNOWN_COVERAGE
    return mask
