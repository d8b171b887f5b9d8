"""A training batch. Named tuples, because DataLoader and DDP traverse those to move tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from flawline.structures.polygons import MASK_STRIDE as MASK_STRIDE

if TYPE_CHECKING:
    import torch


class TargetBatch(NamedTuple):
    """The ground truth of B images, padded to N >= 1 boxes an image.

    Attributes:
        boxes: float32 (B, N, 4), as (x0, y0, x1, y1) in pixels.
        labels: int64 (B, N), indices into the class list, and -1 for padding.
        masks: float32 (B, H / 2, W / 2), the fraction of each cell that outlines of any class
            cover, and -1 (unknown) inside boxes that have no outline.
    """

    boxes: torch.Tensor
    labels: torch.Tensor
    masks: torch.Tensor

    @property
    def valid_mask(self) -> torch.Tensor:
        """bool (B, N), false for padding."""
        return self.labels >= 0


class Batch(NamedTuple):
    """B images with their ground truth.

    Attributes:
        images: uint8 (B, H, W, C), in grey or BGR.
        targets: The defects, in the pixels of `images`.
    """

    images: torch.Tensor
    targets: TargetBatch

    def to(self, device: torch.device) -> Batch:
        """Return the batch on `device`. A copy from pinned memory does not block."""
        targets = TargetBatch(*(tensor.to(device, non_blocking=True) for tensor in self.targets))
        return Batch(self.images.to(device, non_blocking=True), targets)

    def chunk(self, chunk_count: int) -> list[Batch]:
        """Return the batch split into `chunk_count` micro-batches, as `Tensor.chunk` splits."""
        chunks = [tensor.chunk(chunk_count) for tensor in (self.images, *self.targets)]
        return [
            Batch(images, TargetBatch(*targets)) for images, *targets in zip(*chunks, strict=True)
        ]
