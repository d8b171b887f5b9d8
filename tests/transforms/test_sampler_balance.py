"""How often the sampler draws each kind of image."""

from collections import Counter

import numpy as np
from support.splits import make_split
from support.structures import make_target

from flawline.transforms.crop_request import CropRequest
from flawline.transforms.sampler import Sampler


def test_defects_rare_classes_and_hard_negatives_are_oversampled():
    box = (0, 0, 9, 9)
    targets = [make_target(box)] * 32 + [make_target(box, labels=[1])] + [make_target()] * 2000
    sampler = Sampler(make_split(np.zeros((len(targets), 32, 32), np.uint8), targets))
    hard_negatives = [CropRequest(100, [1.0, 1, 5, 5])]
    requests = sampler.draw_requests(np.random.default_rng(0), hard_negatives)
    counts = Counter(request.image_index for request in requests)
    assert counts.total() == len(sampler) == 256
    assert sum(counts[index] for index in range(33)) == 128
    assert {counts[index] for index in range(32)} == {3, 4}
    assert counts[32] in (14, 15)  # sqrt(32 / 2) times as often, for a class 32 times as rare
    assert counts[100] >= 2
