"""Inspecting uploaded files, for a response and for the metrics.

The metrics count the defects at their threshold, and must not depend on a request's `min_score`.
"""

from dataclasses import replace

from flawline.api import Inspector
from flawline.inference.results import Inspection, PartInspection


def inspect_image(
    inspector: Inspector, files: list[bytes], min_score: float | None
) -> tuple[Inspection, list[str]]:
    """Return the result for the only one of `files`, and the defect labels for the metrics."""
    result = inspector(files[0] if files else b"", _get_lowest_score(inspector, min_score))
    return _filter_defects(result, min_score), _get_defect_labels(inspector, [result])


def inspect_part(
    inspector: Inspector, files: list[bytes], min_score: float | None, min_image_count: int | None
) -> tuple[PartInspection, list[str]]:
    """Return the result for the part that `files` show, and the defect labels for the metrics."""
    part = inspector.inspect_part(files, _get_lowest_score(inspector, min_score), min_image_count)
    images = [_filter_defects(result, min_score) for result in part.images]
    return replace(part, images=images), _get_defect_labels(inspector, part.images)


def _get_lowest_score(inspector: Inspector, min_score: float | None) -> float | None:
    """Return the score from which defects are needed for `min_score` or for the metrics."""
    return None if min_score is None else min(min_score, *inspector.manifest.thresholds.tolist())


def _filter_defects(result: Inspection, min_score: float | None) -> Inspection:
    defects = [defect for defect in result.defects if defect.score >= (min_score or 0)]
    return replace(result, defects=defects)


def _get_defect_labels(inspector: Inspector, results: list[Inspection]) -> list[str]:
    """Return the label of each defect in `results` that reaches its threshold."""
    manifest = inspector.manifest
    thresholds = dict(zip(manifest.classes, manifest.thresholds.tolist(), strict=True))
    defects = [defect for result in results for defect in result.defects]
    return [defect.label for defect in defects if defect.score >= thresholds[defect.label]]
