"""The stored split of each image, so that adding images never moves existing ones."""

import json
from typing import Self

from pydantic import Field, ValidationError

from flawline.config.params import IngestParams
from flawline.data.dataset import Split
from flawline.utils import locations
from flawline.utils.errors import FlawlineError, check_format_version
from flawline.utils.versioned import VersionedModel

DIGEST_LENGTH = 16

Assignment = dict[str, Split]  # by the first DIGEST_LENGTH characters of a file's SHA-256


class SplitManifest(VersionedModel):
    """The content of `splits.json`: one assignment per combination of seed and split fractions."""

    assignments: dict[str, Assignment] = Field(default={}, alias="draws")

    def get_assignment(self, params: IngestParams) -> Assignment:
        """Return the mutable assignment for `params`, adding an empty one if there is none."""
        key = f"seed {params.seed}, val {params.val_share}, test {params.test_share}"
        if not params.given_splits:
            key += ", given splits ignored"
        return self.assignments.setdefault(key, {})

    @classmethod
    def read_or_create(cls, location: locations.Location) -> Self:
        """Return the manifest at `location`, or an empty one if the file does not exist."""
        content = locations.read_bytes(location)
        if content is None:
            return cls()
        try:
            manifest = cls.model_validate(json.loads(content))
        except (ValueError, ValidationError):
            raise FlawlineError(
                f"{location} is not a valid split manifest. Restore it from git, or delete it to "
                "assign new splits."
            ) from None
        check_format_version(manifest.format, cls().format, location)
        return manifest

    def write_sorted(self, location: locations.Location) -> None:
        """Write one line per image, sorted, so that a diff shows only the added images."""
        text = json.dumps(self.model_dump(), indent=1, sort_keys=True)
        locations.write_bytes(location, text.encode() + b"\n")
