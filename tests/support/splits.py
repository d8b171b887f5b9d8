"""Small in-memory splits."""

import numpy as np
from support.structures import make_target

from flawline.data.preprocessed import PreprocessedSplit
from flawline.structures.geometry import InputGeometry, get_image_size


def make_split(images, targets, **other_variants):
    """Return a split with `images` as its plain variant, whose input size is the first one's."""
    sizes = [get_image_size(image) for image in images]
    variants = {"plain": images, **other_variants}
    return PreprocessedSplit(variants, targets, sizes, InputGeometry(sizes[0]))


def make_squares_split(image_count=16, side=16):
    """Return a split of noisy grey 64x64 images, each with one bright square of `side` pixels."""
    rng = np.random.default_rng(0)
    images = rng.integers(100, 120, (image_count, 64, 64), np.uint8)
    targets = []
    for image, (x, y) in zip(images, rng.integers(0, 64 - side, (image_count, 2)), strict=True):
        image[y : y + side, x : x + side] = 220
        targets.append(make_target((x, y, x + side, y + side)))
    return make_split(images, targets)
