"""The migration of a stage's `record.json`."""

from typing import Any

RECORD_VERSION = 2


def migrate_record(values: dict[str, Any]) -> dict[str, Any]:
    """Return the `values` of a `record.json` of any version in the layout of RECORD_VERSION."""
    if values["format"] >= 2:
        return values
    # Version 1 gained keys from release to release, so each of these may be missing.
    stage, tags, details = values["stage"], values["tags"], values["details"]
    if stage == "ingest":
        audit = {"formats": {}, "box_sizes": {}, "leaked": {}, "duplicates": [], "framing": ""}
        counts = {split: {"groups": None} | count for split, count in details["counts"].items()}
        details = audit | details | {"counts": counts}
    elif stage == "train":
        tags = tags | {"training_mode": "supervised"}
        details = {"seen_before": []} | details
    elif stage == "prune":
        rates = dict.fromkeys(("val_image_ap", "val_escape_rate", "val_false_reject_rate"))
        steps = [rates | step for step in details["steps"]]
        details = {"skipped": None} | details | {"steps": steps}
    return values | {"tags": tags, "details": details}
