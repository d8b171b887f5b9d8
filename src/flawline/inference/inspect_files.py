"""Finding image files, and inspecting them in parallel."""

import mimetypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from flawline.imaging.decode import IMAGE_SUFFIXES, OTHER_IMAGE_SUFFIXES, has_image_signature
from flawline.inference.inspector import BundleInspector
from flawline.inference.results import Inspection
from flawline.utils.errors import FlawlineError
from flawline.utils.files import walk_files
from flawline.utils.parallel import parallel_map

# Formats that `mimetypes` and Pillow may not recognize, such as a camera's raw pixel data.
_RAW_SUFFIXES = {".arw", ".bayer", ".cr2", ".cr3", ".exr", ".jxl", ".nef", ".npy", ".raw", ".yuv"}
_IMAGE_SUFFIXES = IMAGE_SUFFIXES | OTHER_IMAGE_SUFFIXES | _RAW_SUFFIXES


def find_images(inputs: Sequence[str]) -> tuple[list[str], list[Path]]:
    """Return the paths to inspect, and the files in the directories that are not images.

    Each directory in `inputs` is searched recursively. Paths start with their input as it was
    typed, so that results can be matched to it.
    """
    image_paths, skipped_paths = [], []
    for input_path in inputs:
        if not os.path.isdir(input_path):
            image_paths.append(input_path)
            continue
        previous_count = len(image_paths)
        for path in walk_files(Path(input_path)):
            if _is_image(path):
                image_paths.append(os.path.join(input_path, path.relative_to(input_path)))
            else:
                skipped_paths.append(path)
        if len(image_paths) == previous_count:
            raise FlawlineError(f"The directory {input_path} contains no images. Check the path.")
    return image_paths, skipped_paths


def _is_image(path: Path) -> bool:
    """Return whether the name or the signature is an image's, even if it cannot be decoded."""
    media_type = mimetypes.guess_type(path.name)[0] or ""
    if path.suffix.lower() in _IMAGE_SUFFIXES or media_type.startswith("image/"):
        return True
    return path.is_file() and has_image_signature(path)


def inspect_files(
    inspector: BundleInspector, image_paths: Sequence[str], min_score: float | None
) -> Iterator[tuple[str, np.ndarray | None, Inspection]]:
    """Yield each path, its uint8 image (None if it is unreadable) and its result, in order.

    The files are inspected in parallel, one on each core.
    """

    def inspect_file(path: str) -> tuple[str, np.ndarray | None, Inspection]:
        return path, *inspector.read_and_inspect(path, min_score)

    return parallel_map(inspect_file, image_paths)
