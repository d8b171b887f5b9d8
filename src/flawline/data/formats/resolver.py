"""Resolution of the image names in annotation files and split lists."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from flawline.data.formats.naming import normalize_name, parse_split_name
from flawline.imaging.decode import IMAGE_SUFFIXES
from flawline.utils.errors import FlawlineError

# Label Studio prefixes an uploaded file's name with a hash, and sanitizes the rest.
_UPLOAD_NAME = re.compile(r"[0-9a-f]{8}(?:-|__)(.+)")


def _sanitize_upload_name(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _count_common_prefix(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _split_path(name: str) -> list[str]:
    return normalize_name(name).replace("\\", "/").split("/")


class ImageResolver:
    """Resolves a name to one of `images` by its file name.

    The directories in a name are only hints, because they usually come from another computer. It
    follows that no name can refer to a file outside the data.
    """

    def __init__(self, images: Sequence[Path], root: Path) -> None:
        self.images = images
        self._root_depth = len(root.parts)
        self._images_by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._images_by_name[normalize_name(image.stem)].append(image)
            self._images_by_name[normalize_name(image.name)].append(image)
        self._keys_by_upload_name = {
            _sanitize_upload_name(key): key for key in self._images_by_name
        }
        self._images_by_directory: dict[str, dict[str, list[Path]]] = {}

    def has_image(self, name: str) -> bool:
        """Return whether any image has the file name of `name`."""
        return self._find_key(name) is not None

    def list_candidates(self, name: str) -> list[Path]:
        """Return every image with the file name of `name`."""
        return self._images_by_name.get(self._find_key(name) or "", [])

    def find_image(self, names: Sequence[str], source: Path) -> Path | None:
        """Return the image for the first of `names` that matches. `source` is the naming file."""
        for name in names:
            if key := self._find_key(name):
                candidates = self._images_by_name[key]
                if len(candidates) == 1:
                    return candidates[0]
                return self._select_candidate(key, name, source)
        return None

    def _find_key(self, name: str) -> str | None:
        """Return the normalized file name or stem under which `name` is indexed, or None."""
        file_name = _split_path(name)[-1]
        stem, suffix = os.path.splitext(file_name)
        # An image may have been converted to another format since it was labelled.
        keys = [file_name, stem] if suffix in IMAGE_SUFFIXES else [file_name]
        for key in keys:
            if key in self._images_by_name:
                return key
        for match in filter(None, map(_UPLOAD_NAME.fullmatch, keys)):
            if match[1] in self._images_by_name:
                return match[1]
            if original := self._keys_by_upload_name.get(_sanitize_upload_name(unquote(match[1]))):
                return original
        return None

    def _get_directory_names(self, path: Path) -> set[str]:
        names = {normalize_name(part) for part in path.parts[self._root_depth : -1]}
        return names | {split for name in names if (split := parse_split_name(name))}

    def _select_candidate(self, key: str, name: str, source: Path) -> Path:
        """Of several images with one name, select the one with the most similar directories."""
        if key not in self._images_by_directory:
            self._images_by_directory[key] = defaultdict(list)
            for image in self._images_by_name[key]:
                for directory in self._get_directory_names(image):
                    self._images_by_directory[key][directory].append(image)
        directories = list(filter(None, _split_path(name)[:-1]))
        hints = self._get_directory_names(source) | {
            *directories,
            *filter(None, map(parse_split_name, directories)),
            parse_split_name(source.stem) or normalize_name(source.stem),
        }
        # Only images in the rarest directories are compared: thousands may share the name.
        matches = sorted(filter(None, map(self._images_by_directory[key].get, hints)), key=len)
        rarest_matches = [images for images in matches if len(images) <= 2 * len(matches[0])]
        candidates = {image for images in rarest_matches for image in images} or set(
            self._images_by_name[key]
        )

        def compute_rank(image: Path) -> tuple[int, ...]:
            image_directories = [normalize_name(part) for part in image.parts[:-1]]
            return (
                _count_common_prefix(image_directories[::-1], directories[::-1]),
                len(hints & self._get_directory_names(image)),
                _count_common_prefix(image.parts, source.parts),
                -len(image.parts),
                name.endswith((image.name, image.stem)),  # case-sensitive
            )

        best, *others = sorted(sorted(candidates), key=compute_rank, reverse=True)
        if others and compute_rank(others[0]) == compute_rank(best):
            raise FlawlineError(
                f"{source} could mean {best} or {others[0]}. Rename one of them, move it out "
                "of the data if it is a preview, or add the right image if it is missing."
            )
        return best
