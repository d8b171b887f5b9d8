"""The variants of a sweep and the candidates of a comparison: named overrides of the params."""

import re
from pathlib import Path
from typing import Any

from flawline.config.files import merge_configs, read_mapping, validate_config
from flawline.config.params import Params
from flawline.config.recipes import ABLATIONS, load_recipe
from flawline.pipeline.graph import STAGES
from flawline.utils.errors import FlawlineError

Variants = dict[str, dict[str, Any]]  # each variant's overlay, by its name

# Variants must share their validation images, and only the best one continues after prune.
VARIED_STAGES = ("enhance", "augment", "anchors", "train", "prune")

_MAX_VARIANTS = 32


def load_variants(path: Path, params: Params) -> Variants:
    """Return the variants in the YAML file or the built-in ablation `path`.

    Raises FlawlineError unless each variant gives valid params when applied to `params`.
    """
    path = ABLATIONS.get(str(path), path)
    variants = {str(name): overlay or {} for name, overlay in read_mapping(path).items()}
    if not 2 <= len(variants) <= _MAX_VARIANTS:
        raise FlawlineError(f"{path} has {len(variants)} variants. Define 2 to {_MAX_VARIANTS}.")
    for name, overlay in variants.items():
        source = f"{path}, variant {name}"
        if not re.fullmatch(r"\w[\w.-]{0,39}", name):
            raise FlawlineError(f"{source}: name it with up to 40 letters, digits, _, . and -.")
        if not isinstance(overlay, dict) or not set(overlay) <= set(VARIED_STAGES):
            raise FlawlineError(f"{source}: it may only set keys of {', '.join(VARIED_STAGES)}.")
        _apply_overlays(params, [overlay], source)
    return variants


def load_candidates(
    names: list[str], params: Params, overrides: list[dict[str, Any]]
) -> dict[str, Params]:
    """Return the complete params of each candidate of a comparison, by its name.

    Args:
        names: Recipes, which give one candidate each, and ablations or variant files.
        params: The base that each candidate modifies.
        overrides: Applied to every candidate, after its overlay.
    """
    overlays: list[tuple[str, dict[str, Any]]] = []
    for name in names:
        if _defines_variants(name):
            prefix = f"{Path(name).stem}/" if len(names) > 1 else ""
            variants = load_variants(Path(name), params)
            overlays += [(prefix + variant, overlay) for variant, overlay in variants.items()]
        else:
            overlays.append((name, load_recipe(name)))
    candidates = {}
    for name, overlay in overlays:
        candidate = _apply_overlays(params, [overlay, *overrides], name)
        ingest = candidate.ingest.model_copy(update={"image_size": params.ingest.image_size})
        if ingest != params.ingest:
            raise FlawlineError(
                f"{name} changes the data or its splits, which all candidates must share. "
                "Set every ingest key other than image_size in params.yaml."
            )
        if name in candidates:
            raise FlawlineError(f"The candidate {name} is listed twice. List each one once.")
        candidates[name] = candidate
    return candidates


def _defines_variants(name: str) -> bool:
    """Return whether `name` is an ablation, or a file that has no stage as a top-level key."""
    if name in ABLATIONS:
        return True
    return Path(name).is_file() and read_mapping(Path(name)).keys().isdisjoint(STAGES)


def _apply_overlays(params: Params, overlays: list[dict[str, Any]], source: str) -> Params:
    values = merge_configs(params.model_dump(by_alias=True), *overlays)
    return validate_config(Params, values, source)
