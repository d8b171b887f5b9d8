"""Small detectors with random weights, and inputs for them."""

import numpy as np
import torch

from flawline.config.files import merge_configs, validate_config
from flawline.config.params import Params
from flawline.config.recipes import load_recipe
from flawline.config.train import TrainParams
from flawline.models.anchors import create_pyramid_levels
from flawline.models.detector import Detector
from flawline.models.priors import generate_priors
from flawline.models.spec import DetectorSpec, Level

TINY_BACKBONE = {"train": {"backbone": "test_resnet"}}


def make_tiny_detector(channels=1, classes=("a", "b"), strides=(8, 16), backbone="test_resnet"):
    """Return a seeded default detector with 32 channels at every level, stride 4 included."""
    torch.manual_seed(0)
    shapes = {stride: (2 * stride, 2 * stride) for stride in strides}
    levels = [Level(stride=key, prior=shape, anchors=[shape]) for key, shape in shapes.items()]
    params = TrainParams(backbone=backbone, width=32)
    spec = DetectorSpec.from_params(params, levels, list(classes), channels)
    return Detector(spec.model_copy(update={"lightweight_p2": False}))


def load_recipe_params(name, *overlays):
    """Return the params of the recipe `name`, with `overlays` applied in order."""
    return validate_config(Params, merge_configs(load_recipe(name), *overlays), name)


def make_recipe_detector(params, clusters, channels=1, classes=2, classification_only=False):
    """Return the seeded detector of `params`, for the box shapes `clusters` and a class count."""
    torch.manual_seed(0)
    levels = create_pyramid_levels(np.array(clusters, float), params.anchors.strides)
    class_names = list("ab") if classes == 2 else list(map(str, range(classes)))
    spec = DetectorSpec.from_params(
        params.train, levels, class_names, channels, has_image_labels_only=classification_only
    )
    return Detector(spec)


def make_small_detector(recipe, *overlays, clusters=((16, 16),)):
    """Return the detector of `recipe` with the `small` recipe and a tiny backbone, in eval mode."""
    params = load_recipe_params(f"{recipe}+small", TINY_BACKBONE, *overlays)
    return make_recipe_detector(params, clusters).eval()


def make_noise_batch(image_count=2, channels=1):
    """Return seeded uint8 noise of shape (`image_count`, 64, 96, `channels`)."""
    generator = torch.Generator().manual_seed(0)
    shape = image_count, 64, 96, channels
    return torch.randint(255, shape, dtype=torch.uint8, generator=generator)


def make_priors(shapes, image_size):
    """Return the priors of a square image of side `image_size`, for `shapes` by stride."""
    cell_counts = {stride: image_size // stride for stride in shapes}
    pyramid = {stride: torch.zeros(1, 1, count, count) for stride, count in cell_counts.items()}
    return generate_priors(pyramid, shapes)
