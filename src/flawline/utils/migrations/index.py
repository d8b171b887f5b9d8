"""The migration of `index.json`, the index of the packed data set."""

from typing import Any

INDEX_VERSION = 4


def migrate_index(values: dict[str, Any]) -> dict[str, Any]:
    """Return the `values` of an `index.json` of any version in the layout of INDEX_VERSION."""
    version, values = values["format"], dict(values)
    if version < 2:  # each image was a group of its own, and had no digest
        values |= {"scale": None, "window": None, "overview": None, "named_groups": False}
        values["entries"] = [
            entry | {"group": index, "digest": ""} for index, entry in enumerate(values["entries"])
        ]
    if version < 3:
        values["depth_curve"] = None
    if version < 4:
        values["geometry"] = {
            "input_size": values.pop("working_size"),
            "scale": values.pop("scale"),
            "crop_size": values.pop("window"),
            "full_image_scale": values.pop("overview"),
        }
        has_part_ids = values.pop("named_groups")
        values["records"] = [_migrate_entry(entry, has_part_ids) for entry in values.pop("entries")]
    return values


def _migrate_entry(entry: dict[str, Any], has_part_ids: bool) -> dict[str, Any]:
    """Give the part a field of its own. With `ingest.group_by`, `group` stood for it too."""
    record = entry | {"outlines": None}
    group = record.pop("group")
    return record | {"split_group": group, "part_id": str(group) if has_part_ids else None}
