"""Recipes, which are YAML overlays on `params.yaml`, and ablations, which are sets of overlays.

A method or a baseline selects a whole detector. An adjustment changes a few params of any detector.
"""

from pathlib import Path
from typing import Any

from flawline.config.files import merge_configs, read_mapping
from flawline.config.params import Params
from flawline.utils.errors import FlawlineError

DEFAULT_RECIPE = "default"


def _find_recipe_files(subdirectory: str) -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob(f"{subdirectory}/*.yaml"))
    return {path.stem: path for path in paths}


METHODS = _find_recipe_files("methods")
BASELINES = _find_recipe_files("baselines")
ADJUSTMENTS = _find_recipe_files(".")
ABLATIONS = _find_recipe_files("ablations")


def read_recipe_summary(path: Path) -> str:
    """Return the comment on the first line of the recipe file `path`."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def load_recipe(name: str) -> dict[str, Any]:
    """Return the overlay of a recipe.

    Args:
        name: A built-in recipe's name, a YAML file's path, or several of them joined by `+`,
            which are merged in order.
    """
    detectors = METHODS | BASELINES
    if name == DEFAULT_RECIPE:
        return _get_recipe_defaults()
    if name in detectors:
        return merge_configs(_get_recipe_defaults(), read_mapping(detectors[name]))
    if (path := ADJUSTMENTS.get(name, Path(name))).is_file():
        return read_mapping(path)
    if "+" in name:
        first_name, _, other_names = name.partition("+")
        return merge_configs(load_recipe(first_name), load_recipe(other_names))
    raise FlawlineError(
        f"There is no recipe {name!r}. Specify a YAML file, or one of: "
        f"{', '.join([*ADJUSTMENTS, DEFAULT_RECIPE, *detectors])}."
    )


def _get_recipe_defaults() -> dict[str, Any]:
    """Return an overlay that resets every key that any built-in recipe sets.

    A detector's recipe is applied on top of it, and so inherits nothing from the previous recipe.
    """
    paths = (METHODS | BASELINES | ADJUSTMENTS).values()
    # A threshold is valid for one detector's scores only.
    key_tree = merge_configs({"evaluate": {"threshold": None}}, *map(read_mapping, paths))
    return _select_keys(Params().model_dump(), key_tree)


def _select_keys(values: dict[str, Any], key_tree: dict[str, Any]) -> dict[str, Any]:
    """Return the items of the nested mapping `values` whose keys are also in `key_tree`."""
    return {
        key: _select_keys(values[key], subtree) if isinstance(subtree, dict) else values[key]
        for key, subtree in key_tree.items()
    }
