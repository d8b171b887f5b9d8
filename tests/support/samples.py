"""Synthetic samples, whose defects can be located from the pixels alone."""

import cv2
import numpy as np
from support.structures import make_target

from flawline.structures.geometry import PAD_VALUE
from flawline.structures.sample import Sample

WIDTH, HEIGHT = 96, 64


def make_sample(box):
    """Return a sample with a white defect at `box`, on the grey that also pads the borders."""
    image = np.full((HEIGHT, WIDTH), PAD_VALUE, np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    return Sample(image, make_target(box))


def make_random_sample(rng):
    """Return `make_sample` of a random box."""
    x, y = rng.integers(0, 40, 2)
    return make_sample((x, y, x + rng.integers(6, 50), y + rng.integers(6, 24)))


def compute_mask_box(mask):
    """Return the box (x0, y0, x1, y1) around the true pixels of `mask`."""
    x, y, width, height = cv2.boundingRect(np.uint8(mask))
    return [x, y, x + width, y + height]
