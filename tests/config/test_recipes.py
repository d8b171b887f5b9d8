"""Looking up recipes by name."""

import pytest

from flawline import FlawlineError
from flawline.config.recipes import load_recipe


def test_unknown_recipe_error_lists_the_recipes():
    with pytest.raises(FlawlineError, match="one of: accurate, fast, quick"):
        load_recipe("quack")
