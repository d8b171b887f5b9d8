"""The groups of images that a confidence interval treats as one observation."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.evaluation import make_record

from flawline.evaluation.correlated_groups import find_correlated_groups


@pytest.mark.parametrize(
    ("has_part_ids", "expected"), [(False, [0, 0, 0, 3, 4, 5, 5]), (True, [0, 1, 2, 3, 4, 5, 5])]
)
def test_images_of_a_growing_defect_are_one_group_unless_parts_have_ids(has_part_ids, expected):
    rng = np.random.default_rng(0)
    surfaces = [cv2.GaussianBlur(rng.normal(128, 200, (200, 300)), (0, 0), 4) for _ in range(2)]
    # A pit that grows, one at another location, and one at the same location on another surface.
    pits = [(0, 90, 4), (0, 90, 7), (0, 90, 10), (0, 220, 7), (1, 90, 7)]
    images = {}
    records = []
    for index, (surface_index, x, radius) in enumerate(pits):
        image = (surfaces[surface_index] + rng.normal(0, 3, (200, 300))).astype(np.uint8)
        images[str(index)] = cv2.circle(image, (x, 100), radius, 20, -1)
        box = (x - radius, 100 - radius, x + radius, 100 + radius)
        records.append(make_record(str(index), [box], split_group=index))
    records += [make_record("good", split_group=7), make_record("near-duplicate", split_group=7)]
    dataset = SimpleNamespace(
        read_image=lambda record: images[record.name],
        index=SimpleNamespace(has_part_ids=has_part_ids),
    )
    assert find_correlated_groups(dataset, records).tolist() == expected
