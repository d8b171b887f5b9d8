"""The migration of `bundle.json`."""

from typing import Any

from flawline.utils.migrations.preprocessing import migrate_preprocessing

BUNDLE_VERSION = 7
FIRST_VERSION_WITH_CHECKSUMS = 6


def migrate_bundle(values: dict[str, Any]) -> dict[str, Any]:
    """Return the `values` of a `bundle.json` of any version in the layout of BUNDLE_VERSION."""
    version = values["format"]
    values = values | {"preprocessing": migrate_preprocessing(values["preprocessing"], version)}
    if version < 2:
        rules: dict[str, Any] = {"ignore": [], "min_size": {}, "min_count": {}}
        values |= {"class_thresholds": {}, "rules": rules, "frame_limits": None}
    if version < 3:
        values["merging"] = {"kind": "vote", "min_location_confidence": 0.0}
    if version < FIRST_VERSION_WITH_CHECKSUMS:
        values |= {"quality_limits": None, "checksums": {}}
    if version < 7:
        merging = dict(values["merging"])
        merging["merge_fragments"] = merging.pop("joins_pieces", False)
        values |= {"merging": merging, "anomaly_label": None, "parts": None}
        size_limits: dict[str, Any] = {"min_length_mm": {}, "min_width_mm": {}, "min_area_mm2": {}}
        values["rules"] = values["rules"] | size_limits | {"mm_per_pixel": None}
        if limits := values["frame_limits"]:
            new_keys = {"most_clipped": "max_clipped_fraction", "least_detail": "min_sharpness"}
            values["frame_limits"] = {new_keys.get(key, key): limits[key] for key in limits}
    return values
