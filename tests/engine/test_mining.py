import os
from dataclasses import replace

import numpy as np
from support.models import make_tiny_detector
from support.splits import make_split
from support.structures import make_target

from flawline.data.preprocessed import MemmapImages
from flawline.engine.mining import find_hard_negatives, mine_hard_negatives


def make_overconfident_detector():
    model = make_tiny_detector()
    model.head.cls_pred["8"].bias.data[:] = 3  # it predicts a defect at every location
    return model


def make_good_split(image_count):
    images = np.random.default_rng(0).integers(0, 255, (image_count, 64, 64), np.uint8)
    return make_split(images, [make_target()] * image_count)


def count_open_files():
    return len(os.listdir("/proc/self/fd"))


def test_mining_stops_at_image_that_reaches_pixel_budget():
    requests = mine_hard_negatives(
        make_overconfident_detector(), make_good_split(8), "plain", [5, 2, 7, 0], 64 * 64 + 1
    )
    assert sorted(request.image_index for request in requests) == [2, 2, 2, 5, 5, 5]


def test_open_file_count_does_not_grow_with_image_count(tmp_path, monkeypatch):
    monkeypatch.setattr("flawline.engine.validation._PIXELS_PER_BATCH", 4 * 64 * 64)
    split = make_good_split(100)
    np.save(tmp_path / "images.npy", split.images["plain"].ravel())
    images = MemmapImages(tmp_path / "images.npy", split.sizes, channels=1)
    model = make_overconfident_detector()
    open_file_counts = []
    model.backbone.register_forward_hook(lambda *_: open_file_counts.append(count_open_files()))
    initial_count = count_open_files()
    split = replace(split, images={"plain": images})
    negatives = find_hard_negatives(model, split, "plain", range(100))
    assert {request.image_index for _, request in negatives} == set(range(100))
    assert max(open_file_counts) - initial_count < 10
