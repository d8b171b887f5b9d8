"""The migration of `anchors.json`."""

from typing import Any

ANCHORS_VERSION = 2


def migrate_anchors(values: dict[str, Any]) -> dict[str, Any]:
    """Return the `values` of an `anchors.json` of any version in the layout of ANCHORS_VERSION."""
    if values["format"] < 2:
        values = values | {"levels": fill_missing_anchors(values["levels"])}
    return values


def fill_missing_anchors(levels: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return `levels`, with the prior as the only anchor of each level that has no anchors."""
    return [level | {"anchors": level.get("anchors") or [level["prior"]]} for level in levels]
