"""IoU matching and sampling of one image's anchors or regions, with torchvision's results."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_iou

from flawline.models.losses.assigners import split_box_indices
from flawline.structures.batch import TargetBatch

# torchvision's losses expect these values.
_BACKGROUND = -1
_IGNORED = -2


class ImageTarget(NamedTuple):
    """The ground truth of one image of a batch, without padding."""

    boxes: Tensor  # (N, 4)
    labels: Tensor  # (N,)


def split_targets(targets: TargetBatch, label_offset: int) -> list[ImageTarget]:
    """Return each image's ground truth, with `label_offset` added to the labels."""
    valid_mask = targets.valid_mask
    box_counts = valid_mask.sum(1).tolist()
    boxes = targets.boxes[valid_mask].split(box_counts)
    labels = (targets.labels[valid_mask] + label_offset).split(box_counts)
    return [ImageTarget(*pair) for pair in zip(boxes, labels, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Matcher:
    """Matches each candidate box to the ground-truth box with which it has the highest IoU.

    Attributes:
        positive_iou: The IoU from which a candidate is matched.
        negative_iou: The IoU below which it is background. Between the two it is ignored.
        allow_low_quality_matches: A candidate that has the highest IoU of any ground-truth box,
            ties included, is matched whatever that IoU is.
        force_best_matches: Each ground-truth box is matched to its best candidate, even if that
            candidate overlaps another box more, as in SSD.
    """

    positive_iou: float
    negative_iou: float
    allow_low_quality_matches: bool = False
    force_best_matches: bool = False

    def match_boxes(self, boxes: Tensor, candidates: Tensor) -> Tensor:
        """Return for each of `candidates` (A, 4) its index into the ground truth `boxes` (N, 4).

        The index is -1 for the background, and -2 for an ignored candidate. Only one chunk of the
        IoU matrix is in memory at a time.
        """
        box_indices = torch.full_like(candidates[:, 0], _BACKGROUND, dtype=torch.long)
        if not len(boxes):
            return box_indices
        max_ious = torch.full_like(box_indices, -1, dtype=boxes.dtype)
        is_best_candidate = torch.zeros_like(box_indices, dtype=torch.bool)  # of any box, with ties
        best_candidates = box_indices.new_empty(len(boxes))
        for chunk in split_box_indices(boxes, len(candidates)):
            ious = box_iou(boxes[chunk], candidates)
            chunk_ious, rows = ious.max(dim=0)
            box_indices = chunk[rows].where(chunk_ious > max_ious, box_indices)
            max_ious = max_ious.maximum(chunk_ious)
            best_ious, best_candidates[chunk] = ious.max(dim=1)
            is_best_candidate |= (ious == best_ious[:, None]).any(dim=0)

        matches = box_indices.masked_fill(max_ious < self.positive_iou, _IGNORED)
        matches = matches.masked_fill(max_ious < self.negative_iou, _BACKGROUND)
        if self.allow_low_quality_matches:
            matches = box_indices.where(is_best_candidate, matches)
        if self.force_best_matches:
            matches[best_candidates] = torch.arange(len(boxes), device=boxes.device)
        return matches


@dataclass(frozen=True)
class BalancedSampler:
    """Samples up to `sample_count` candidates, at most `positive_fraction` of them positive."""

    sample_count: int
    positive_fraction: float

    def sample_masks(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boolean masks (A,) of the sampled positives and of the sampled negatives.

        `labels` (A,) is above 0 for a positive, 0 for a negative and -1 for an ignored candidate.
        """
        positives = _sample_indices(labels > 0, int(self.sample_count * self.positive_fraction))
        negatives = _sample_indices(labels == 0, self.sample_count - len(positives))
        empty_mask = torch.zeros_like(labels, dtype=torch.bool)
        return empty_mask.index_fill(0, positives, True), empty_mask.index_fill(0, negatives, True)


def _sample_indices(mask: Tensor, max_count: int) -> Tensor:
    """Return up to `max_count` random indices at which `mask` is true."""
    indices = mask.nonzero()[:, 0]
    return indices[torch.randperm(len(indices), device=mask.device)[:max_count]]
