"""How the sampler treats the shrunk copies of images for the full-image pass."""

import numpy as np
import pytest
from support.structures import make_target

from flawline.data.preprocessed import PreprocessedSplit
from flawline.structures.geometry import InputGeometry
from flawline.transforms.sampler import Sampler


@pytest.mark.parametrize("has_good_part", [True, False])
def test_shrunk_copy_of_a_defective_image_is_never_background(has_good_part):
    # Each image is followed by its shrunk copy, in which this defect is too small to be labelled.
    targets = [make_target((5, 5, 9, 9)), make_target()]
    sizes = [(640, 640), (320, 320)]
    if has_good_part:
        targets += [make_target(), make_target()]
        sizes += [(640, 640), (320, 320)]
    geometry = InputGeometry((320, 320), scale=1, crop_size=(320, 320), full_image_scale=0.5)
    sampler = Sampler(PreprocessedSplit({}, targets, sizes, geometry))
    assert sampler.good_indices == ([2, 3] if has_good_part else [])
    image_indices = {
        request.image_index for request in sampler.draw_requests(np.random.default_rng(0))
    }
    assert image_indices == ({0, 2, 3} if has_good_part else {0})
