"""The `pick` task of a sweep, which selects the variant that is evaluated and registered."""

import shutil
from pathlib import Path
from typing import Any

from flawline.evaluation.training_mode import has_validation_map
from flawline.inference.bundle import MODEL_FILE
from flawline.structures.records import StageRecord, get_selected_step, read_records
from flawline.tracking.runs import publish_labelled_run
from flawline.utils import console, locations

_HEADINGS = {"val_image_ap": "image AP", "val_map50": "mAP50", "val_map50_95": "mAP50-95"}


def select_best_variant(
    prune_directories: dict[str, Path], output_directory: Path, ranking_file: Path
) -> None:
    """Copy the best variant's output of prune to `output_directory`, and write a Markdown ranking.

    `prune_directories` is keyed by variant name. Variants rank by the sum of validation image AP
    and mAP50, then by mAP50-95, then in their order. An undefined metric counts as 0.
    """
    scores = {name: _read_validation_scores(path) for name, path in prune_directories.items()}
    ranking = sorted(scores, key=lambda name: _compute_rank_key(scores[name]), reverse=True)
    best_name, *other_names = ranking
    shutil.copytree(prune_directories[best_name], output_directory, dirs_exist_ok=True)
    _create_record(best_name, is_selected=True).write_to_output(output_directory)
    for name in other_names:  # they never reach register, which would complete their runs
        directory = prune_directories[name]
        label = _create_record(name, is_selected=False)
        publish_labelled_run(label, directory, directory / MODEL_FILE)

    headings = " | ".join(f"Validation {heading}" for heading in _HEADINGS.values())
    rows = [f"| Variant | {headings} |", "|---|---|---|---|"]
    for name in ranking:
        values = scores[name]
        cells = [f"{values[key]:.3f}" if key in values else "undefined" for key in _HEADINGS]
        rows.append(f"| `{name}` | {' | '.join(cells)} |")
    table = "\n".join(rows)
    locations.write_bytes(ranking_file, table.encode())
    console.stdout.print(table)


def _read_validation_scores(prune_directory: Path) -> dict[str, Any]:
    """Return the metrics in `_HEADINGS` that are defined for the step that prune selected."""
    records = read_records(prune_directory)
    step = get_selected_step(records["prune"])
    keys = list(_HEADINGS) if has_validation_map(records) else ["val_image_ap"]
    return {key: step[key] for key in keys if step.get(key) is not None}


def _compute_rank_key(scores: dict[str, float]) -> tuple[float, float]:
    total = scores.get("val_image_ap", 0) + scores.get("val_map50", 0)
    return total, scores.get("val_map50_95", 0)


def _create_record(variant_name: str, is_selected: bool) -> StageRecord:
    return StageRecord(
        stage="pick",
        params={"variant": variant_name, "won": is_selected},
        tags={"mlflow.runName": variant_name},
    )
