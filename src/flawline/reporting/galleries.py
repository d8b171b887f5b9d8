"""The report's example images: the worst errors, suspected label errors, and correct rejects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawline.data.dataset import Dataset, ImageRecord
from flawline.evaluation.label_issues import LabelIssue, find_label_issues
from flawline.evaluation.predictions import SplitPredictions
from flawline.evaluation.verdicts import PartScores
from flawline.imaging.draw import encode_jpeg, shrink_to_fit
from flawline.inference.bundle import Manifest
from flawline.structures.boxes import compute_areas, get_box_sizes
from flawline.structures.prediction import Prediction, convert_box_to_ring

_MAX_THUMBNAILS = 8  # in each gallery
_MAX_THUMBNAIL_SIDE = 400  # pixels
_MIN_CROP_SIDE = 240  # pixels of the original image
_MAX_CAPTION_DETECTIONS = 3


class CropRegion(NamedTuple):
    """A rectangle in the original image's pixels, in the order of SVG's `viewBox`."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Thumbnail:
    """One image of a gallery, cropped so that a small defect is visible.

    Attributes:
        record: The original image, with its labels.
        crop: The region of it that `jpeg` shows.
        jpeg: The encoded crop.
        detected_boxes: The detections to draw, in the original image's pixels.
        caption: The text below the image.
        labelled_rings: The rings (K, 2) of the labelled outlines, in the same pixels.
        detected_rings: Those of the detections whose polygon is not just their box.
    """

    record: ImageRecord
    crop: CropRegion
    jpeg: bytes
    detected_boxes: list[list[float]]
    caption: str
    labelled_rings: list[np.ndarray]
    detected_rings: list[np.ndarray]


@dataclass(frozen=True)
class Galleries:
    """The report's four galleries.

    Attributes:
        escapes: Defective test images that passed, by ascending score.
        false_rejects: Good test images that were stopped, by descending score.
        correct_rejects: An evenly spaced sample of the defective test images that were stopped.
        label_issues: Suspected label errors in validation and test, by descending score.
    """

    escapes: list[Thumbnail]
    false_rejects: list[Thumbnail]
    correct_rejects: list[Thumbnail]
    label_issues: list[Thumbnail]


def create_galleries(
    dataset: Dataset,
    manifest: Manifest,
    val: SplitPredictions,
    test: SplitPredictions,
    test_scores: PartScores,
) -> Galleries:
    """Select and encode the example images, at the thresholds of `manifest`."""
    is_defective = test_scores.is_defective
    is_stopped = test_scores.apply_thresholds(manifest.thresholds).is_stopped
    order = test_scores.compute_relative_scores(manifest.thresholds).argsort(kind="stable")
    correct_indices = np.flatnonzero(is_defective & is_stopped)
    sampling_step = max(1, len(correct_indices) // _MAX_THUMBNAILS)

    def create_gallery(indices: np.ndarray) -> list[Thumbnail]:
        interleaved_indices = _interleave_groups(indices, test_scores.correlated_groups)
        return [
            _create_verdict_thumbnail(
                dataset, manifest, test.records[index], test.predictions[index], is_defective[index]
            )
            for index in interleaved_indices[:_MAX_THUMBNAILS]
        ]

    label_issues = find_label_issues(val, test)[:_MAX_THUMBNAILS]
    return Galleries(
        escapes=create_gallery(order[(is_defective & ~is_stopped)[order]]),
        false_rejects=create_gallery(order[(~is_defective & is_stopped)[order]][::-1]),
        correct_rejects=create_gallery(correct_indices[::sampling_step]),
        label_issues=[_create_issue_thumbnail(dataset, issue) for issue in label_issues],
    )


def _interleave_groups(indices: np.ndarray, correlated_groups: np.ndarray) -> list[int]:
    """Return `indices`, stably sorted so that each group's first image precedes any second one."""
    group_counts: Counter[int] = Counter()
    rank_in_group = {}
    for index in indices.tolist():
        rank_in_group[index] = group_counts[correlated_groups[index]]
        group_counts[correlated_groups[index]] += 1
    return sorted(rank_in_group, key=lambda index: rank_in_group[index])


def _create_verdict_thumbnail(
    dataset: Dataset,
    manifest: Manifest,
    record: ImageRecord,
    prediction: Prediction,
    is_defective: bool,
) -> Thumbnail:
    """Crop around a defective part's largest label, or around a good part's best detection."""
    candidates = prediction[~manifest.rules.get_ignored_mask(prediction.boxes)]
    detections = candidates[candidates.scores >= manifest.thresholds[candidates.labels]]
    if is_defective:
        target_boxes = record.get_target().boxes
        focus_box = target_boxes[compute_areas(target_boxes).argmax()]
    else:
        focus_box = next(iter(detections.boxes), None)

    if prediction.quality_error:
        caption = prediction.quality_error
    elif len(detections.scores):
        caption = _format_detections(detections, manifest)
    else:
        max_score = candidates.scores.max(initial=0)
        caption = f"No detection reaches the threshold. The highest score is {max_score:.2f}."
    rings = [
        detections.get_polygon(index)
        for index, box in enumerate(detections.boxes)
        if not np.array_equal(detections.get_polygon(index), convert_box_to_ring(box))
    ]
    return _create_thumbnail(dataset, record, focus_box, detections.boxes.tolist(), caption, rings)


def _create_issue_thumbnail(dataset: Dataset, issue: LabelIssue) -> Thumbnail:
    caption = f"{issue.reason} (score {issue.score:.2f})"
    return _create_thumbnail(dataset, issue.record, issue.box, [issue.box.tolist()], caption)


def _format_detections(detections: Prediction, manifest: Manifest) -> str:
    """Return the class, the score and any size in millimetres of the first few `detections`."""
    items = []
    for index, label in enumerate(detections.labels[:_MAX_CAPTION_DETECTIONS]):
        item = f"{manifest.classes[label]} {detections.scores[index]:.2f}"
        if manifest.mm_per_pixel:
            length, width, area = manifest.rules.measure_polygon(detections.get_polygon(index))
            item += f" ({length:.2f} by {width:.2f} mm, {area:.2f} mm²)"
        items.append(item)
    if len(detections.labels) > _MAX_CAPTION_DETECTIONS:
        items.append("…")
    return ", ".join(items)


def _create_thumbnail(
    dataset: Dataset,
    record: ImageRecord,
    focus_box: np.ndarray | None,
    detected_boxes: list[list[float]],
    caption: str,
    detected_rings: Sequence[np.ndarray] = (),
) -> Thumbnail:
    crop = _select_crop(record, focus_box)
    image = dataset.read_image(record)[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    jpeg = encode_jpeg(shrink_to_fit(image, _MAX_THUMBNAIL_SIDE))
    outlines = record.get_target().outlines or ()
    labelled_rings = [ring for outline in outlines if outline is not None for ring in outline]
    return Thumbnail(
        record, crop, jpeg, detected_boxes, caption, labelled_rings, list(detected_rings)
    )


def _select_crop(record: ImageRecord, focus_box: np.ndarray | None) -> CropRegion:
    """Return a region inside the image around `focus_box` (4,), or the whole image for None."""
    if focus_box is None:
        return CropRegion(0, 0, *record.size)
    side = int(max(_MIN_CROP_SIDE, 2 * get_box_sizes(focus_box).max()))
    size = np.minimum(record.size, side)
    origin = ((focus_box[:2] + focus_box[2:] - size) / 2).clip(0, record.size - size).astype(int)
    return CropRegion(*origin.tolist(), *size.tolist())
