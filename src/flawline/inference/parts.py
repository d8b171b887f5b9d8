"""One verdict for the images of a part."""

import hashlib

import numpy as np

from flawline.inference.results import Inspection, PartInspection


def hash_pixels(pixels: np.ndarray | None) -> bytes:
    """Return a hash that is equal for copies of one image. It is empty for an unreadable image."""
    return b"" if pixels is None else hashlib.sha256(np.ascontiguousarray(pixels).data).digest()


def combine_results(
    results: list[Inspection], distinct_count: int, min_image_count: int
) -> PartInspection:
    """Return a part's result, without the model's id and version.

    Args:
        results: The result of each of the part's images.
        distinct_count: The number of those images if copies count once.
        min_image_count: The `distinct_count` below which the verdict is "error". At least 1.
    """
    for number, result in enumerate(results, start=1):
        if result.verdict == "error":
            message = f"Image {number} of {len(results)} could not be inspected: {result.error}"
            return PartInspection("error", results, message)
    if distinct_count < min_image_count:
        duplicate_count = len(results) - distinct_count
        duplicates = f" (duplicates not counted: {duplicate_count})" if duplicate_count else ""
        message = (
            f"The part's image count is {distinct_count}{duplicates}, and must be at least "
            f"{min_image_count} (min_image_count). Give every image of the part."
        )
        return PartInspection("error", results, message)
    has_failed = any(result.verdict == "fail" for result in results)
    score = max(result.score or 0.0 for result in results)
    return PartInspection("fail" if has_failed else "pass", results, score=score)
