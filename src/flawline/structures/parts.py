"""Part identity: which images show the same physical part, according to their names."""

import re

_GROUP_BY_DIRECTORY = "folder"  # the documented value of ingest.group_by
_DIRECTORY_PATTERN = "^(.*)/"
_CAPTURE_SEPARATOR = "|"


def get_part_id(image_name: str, group_by: str | None) -> str | None:
    """Return the id of the part that an image shows, or None if `group_by` does not name one.

    Args:
        image_name: The image's path inside the data directory, with forward slashes.
        group_by: `folder` for the image's directory, or a regular expression that is searched
            in `image_name`. The id is then its capture groups, joined with `|`, or the whole
            match if it has none.
    """
    if not group_by:
        return None
    pattern = _DIRECTORY_PATTERN if group_by == _GROUP_BY_DIRECTORY else group_by
    match = re.search(pattern, image_name)
    if match is None:
        return None
    captures = match.groups(default="")
    return _CAPTURE_SEPARATOR.join(captures) if captures else match[0]
