"""The migration of `views.json`, which lists the preprocessing variants that enhance stored."""

from typing import Any

from flawline.utils.migrations.preprocessing import migrate_preprocessing

VARIANTS_VERSION = 7


def migrate_variants(values: dict[str, Any]) -> dict[str, Any]:
    """Return the `values` of a `views.json` of any version in the layout of VARIANTS_VERSION."""
    preprocessing = {
        variant: migrate_preprocessing(settings, values["format"])
        for variant, settings in values["preprocessing"].items()
    }
    return values | {"preprocessing": preprocessing}
