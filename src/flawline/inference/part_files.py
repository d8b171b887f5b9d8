"""Grouping image files into parts, and collecting each part's result."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawline.inference.inspect_files import inspect_files
from flawline.inference.inspector import BundleInspector
from flawline.inference.parts import hash_pixels
from flawline.inference.results import Inspection, PartInspection
from flawline.structures.parts import get_part_id
from flawline.utils.errors import FlawlineError


class PartFiles(NamedTuple):
    """The image paths of one part. `part_id` is None for one image that matches no part."""

    part_id: str | None
    image_paths: list[str]


def group_files(
    image_paths: Sequence[str], inputs: Sequence[str], group_by: str
) -> list[PartFiles]:
    """Return the parts in the order of their first images.

    Args:
        image_paths: The result of `find_images(inputs)`.
        inputs: The pattern sees the path inside the input directory, or a file's path as typed.
            With several directories, a part's id starts with its directory, since equal ids in
            two of them may be different parts.
        group_by: The pattern, as `get_part_id` takes it.
    """
    try:
        re.compile(group_by)
    except re.error as error:
        raise FlawlineError(
            f"--group-by '{group_by}' is not a regular expression ({error}). Correct it."
        ) from None
    prefixes = sorted({os.path.join(path, "") for path in inputs if os.path.isdir(path)}, key=len)
    parts: dict[str | int, PartFiles] = {}
    for index, path in enumerate(image_paths):
        prefix = next((prefix for prefix in prefixes if path.startswith(prefix)), "")
        part_id = get_part_id(Path(path.removeprefix(prefix)).as_posix(), group_by)
        if part_id is not None and len(prefixes) > 1:
            part_id = prefix + part_id
        key = index if part_id is None else part_id
        parts.setdefault(key, PartFiles(part_id, [])).image_paths.append(path)
    return list(parts.values())


def inspect_parts(
    inspector: BundleInspector,
    parts: Sequence[PartFiles],
    min_score: float | None,
    min_image_count: int | None,
    on_image: Callable[[str, np.ndarray | None, Inspection], None],
) -> Iterator[PartInspection]:
    """Yield the result of each of `parts`, whose images are inspected in parallel.

    `on_image` gets each image's path, pixels (or None) and result, so that no pixels are kept.
    """
    paths = [path for part in parts if part.part_id is not None for path in part.image_paths]
    inspected_files = inspect_files(inspector, paths, min_score)
    for part_id, image_paths in parts:
        if part_id is None:
            message = f"{image_paths[0]} does not match --group-by. Rename it, or fix the pattern."
            result = inspector.create_error_result(message)
            on_image(image_paths[0], None, result)
            yield PartInspection("error", [result], message, result.model, result.version)
            continue
        results, image_hashes = [], []
        for path, pixels, result in islice(inspected_files, len(image_paths)):
            on_image(path, pixels, result)
            results.append(result)
            image_hashes.append(hash_pixels(pixels))
        yield inspector.compute_part_verdict(results, image_hashes, min_image_count)
