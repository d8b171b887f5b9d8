"""Each recipe at its paper's input size. These tests use a GPU if there is one."""

import math

import numpy as np
import pytest
import torch
from support.models import load_recipe_params, make_recipe_detector
from support.splits import make_split
from support.structures import make_target

from flawline.config.recipes import BASELINES, METHODS
from flawline.engine.distributed_trainer import create_trainer

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("recipe", sorted({*METHODS, *BASELINES} - {"svm", "classical"}))
def test_training_step_at_full_size_updates_head(recipe):
    params = load_recipe_params(recipe, {"train": {"epochs": 1, "batch_size": 2, "pieces": 1}})
    side = params.ingest.image_size
    clusters = [(12 * multiple, 10 * multiple) for multiple in range(1, 13)]
    model = make_recipe_detector(params, clusters[: params.anchors.k], channels=3)
    images = np.random.default_rng(0).integers(0, 255, (2, side, side, 3), np.uint8)
    split = make_split(images, [make_target((40, 50, 140, 120)), make_target((100, 90, 130, 190))])
    initial_parameters = [parameter.clone() for parameter in model.head.parameters()]
    trainer = create_trainer(model, split, params.augment, params.train)
    metrics = trainer.run_epoch(1, ["plain"], [])
    assert all(map(math.isfinite, metrics.values()))
    assert not all(map(torch.equal, initial_parameters, model.head.cpu().parameters()))
