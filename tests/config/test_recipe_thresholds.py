"""The recipes leave the threshold to evaluate."""

import pytest

from flawline.config.params import Params
from flawline.config.recipes import ADJUSTMENTS, BASELINES, METHODS, load_recipe


@pytest.mark.parametrize("name", [*METHODS, *BASELINES, *ADJUSTMENTS])
def test_no_recipe_sets_a_fixed_threshold(name):
    assert Params.model_validate(load_recipe(name)).evaluate.threshold is None
