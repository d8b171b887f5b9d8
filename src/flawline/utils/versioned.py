"""JSON files with a format version, which one stage writes and another reads."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from flawline.utils.errors import check_format_version
from flawline.utils.locations import write_bytes


class VersionedModel(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """A stored JSON object. The default of `format` is the version that this release writes.

    A field with an alias is stored under that alias, so renaming a field needs no new version.
    """

    format: int = 1

    def write(self, path: Path) -> None:
        """Write the object to `path` atomically."""
        write_bytes(path, self.model_dump_json().encode())

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the object in the file `path`, migrated to the current version."""
        return cls.parse_json(path.read_bytes(), path)

    @classmethod
    def parse_json(cls, content: bytes | str, source: object) -> Self:
        """Return the migrated object in `content`. Errors name it as `source`."""
        values = json.loads(content)
        current_version = cls.model_fields["format"].default
        check_format_version(values.get("format"), current_version, source)
        return cls.model_validate(cls.migrate_values(values) | {"format": current_version})

    @staticmethod
    def migrate_values(values: dict[str, Any]) -> dict[str, Any]:
        """Return `values` in the current layout. A format with several versions overrides this."""
        return values
