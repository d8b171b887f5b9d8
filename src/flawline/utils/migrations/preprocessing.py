"""The `preprocessing` object, which `bundle.json` and `views.json` share, with their versions."""

from typing import Any


def migrate_preprocessing(values: dict[str, Any], version: int) -> dict[str, Any]:
    """Return `values`, from a file of format `version`, in the current layout."""
    values = dict(values)
    if version < 2:
        values |= {"scale": None, "overview": None}
    if version < 6:
        values["depth_curve"] = None
    if version < 7:
        is_bilinear, is_pyramid = (
            values.pop("bilinear_up_to", 0) > 1.25,
            values.pop("by_halving", 0),
        )
        values["resize_method"] = "pyramid" if is_pyramid else "bilinear" if is_bilinear else "area"
        values["full_image_scale"] = values.pop("overview")
        values["crop_size"] = None  # not recorded; training reads it from index.json
    return values
