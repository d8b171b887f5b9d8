"""Many images of one part form one group; different parts with one design do not."""

import cv2
import numpy as np
import pytest
from support.datasets import (
    NEAR_DUPLICATE_TRANSFORMS,
    make_surface_image,
)

from flawline.data.components import find_connected_components
from flawline.data.near_duplicates.search import find_near_duplicate_pairs
from flawline.data.near_duplicates.surface_features import create_thumbnail

SIZE = 96


def make_texture(seed, contrast):
    coarse = np.random.default_rng(seed).normal(0, contrast, (SIZE // 4, SIZE // 4))
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def make_part(seed, design=0, grain=15):
    """Return the pixels and boxes. Every fourth part is good."""
    pixels = 140 + design + make_texture(seed, grain)
    rng = np.random.default_rng(seed)
    corners = rng.integers(8, SIZE - 18, (int(seed % 4 > 0), 2))
    for x, y in corners:
        pixels[y : y + 10, x : x + 10] *= 0.5
    return pixels, np.hstack([corners, corners + 10])


def compute_groups(parts, image_count, first_transposed_index=np.inf):
    """Group `image_count` shifted, re-exposed and noisy images of each part."""
    rng = np.random.default_rng(0)
    thumbnails, boxes = [], []
    for pixels, part_boxes in parts:
        for index in range(image_count):
            shift = rng.integers(-2, 3, 2)
            image = np.roll(pixels, shift[::-1], (0, 1)) * rng.uniform(0.8, 1.1)
            relative_boxes = (part_boxes + np.tile(shift, 2)) / SIZE
            if index >= first_transposed_index:
                image, relative_boxes = image.T, relative_boxes[:, [1, 0, 3, 2]]
            thumbnails.append(create_thumbnail(np.uint8(rng.normal(image, 2).clip(0, 255))))
            boxes.append(relative_boxes)
    return find_connected_components(len(boxes), find_near_duplicate_pairs(thumbnails, boxes))


def get_expected_groups(part_count, image_count):
    return [index - index % image_count for index in range(part_count * image_count)]


@pytest.mark.parametrize(("part_count", "image_count"), [(15, 14), (5, 50)])
def test_many_images_of_one_part_form_one_group(part_count, image_count):
    parts = [make_part(seed) for seed in range(part_count)]
    groups = compute_groups(parts, image_count, first_transposed_index=25)
    assert groups == get_expected_groups(part_count, image_count)


@pytest.mark.parametrize(
    ("design_count", "part_count", "image_count"), [(8, 48, 1), (3, 90, 1), (4, 24, 3)]
)
def test_parts_with_one_design_form_separate_groups(design_count, part_count, image_count):
    designs = [50 * np.sign(make_texture(1000 + index, 1)) for index in range(design_count)]
    parts = [
        make_part(seed, designs[seed * design_count // part_count], grain=8)
        for seed in range(part_count)
    ]
    assert compute_groups(parts, image_count) == get_expected_groups(part_count, image_count)


def group_images(images):
    thumbnails = [create_thumbnail(np.ascontiguousarray(image)) for image in images]
    return find_connected_components(
        len(images), find_near_duplicate_pairs(thumbnails, [np.empty((0, 4))] * len(images))
    )


def test_only_copies_flips_and_exposures_are_grouped():
    parts = [make_surface_image(seed) for seed in range(40)]
    copies = [
        transform(part) for transform, part in zip(NEAR_DUPLICATE_TRANSFORMS, parts, strict=False)
    ]
    assert group_images(parts + copies) == [*range(40), *range(len(NEAR_DUPLICATE_TRANSFORMS))]


def test_smooth_parts_are_grouped_only_with_their_copies():
    rng = np.random.default_rng(0)
    illuminations = [cv2.resize(rng.uniform(110, 170, (4, 4)), (768, 768)) for _ in range(30)]
    images = [
        np.uint8(illumination + rng.normal(0, 1, illumination.shape))
        for illumination in illuminations
    ]
    assert group_images([*images, np.fliplr(images[0])]) == [*range(30), 0]


@pytest.mark.parametrize("noise", [0.5, 4])
def test_images_from_a_fixed_camera_form_separate_groups(noise):
    rng = np.random.default_rng(0)
    images = [
        np.uint8(make_surface_image(0) * rng.uniform(0.9, 1.1) + rng.normal(0, noise, (150, 200)))
        for _ in range(60)
    ]
    assert len(set(group_images(images))) == 60
    assert group_images([np.full((40, 40), level, np.uint8) for level in range(20)]) == [*range(20)]
