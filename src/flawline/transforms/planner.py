"""The draw step of augmentation: from a policy to one example's parameters, without any pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flawline.config.params import AugmentParams
from flawline.structures.boxes import compute_areas
from flawline.structures.geometry import Size
from flawline.structures.target import Target
from flawline.transforms import geometric, mixing, photometric
from flawline.transforms.crop_request import CropRequest
from flawline.transforms.paste import draw_paste
from flawline.transforms.plan import AugmentationPlan, CutMixPlan, MosaicPlan, PastePlan, PatchPlan

_MAX_CANDIDATE_ATTEMPTS = 8


@dataclass(frozen=True)
class AugmentationPlanner:
    """Draws the plans of training examples for one split.

    Attributes:
        policy: The probability and the range of each transform.
        sizes: The size of each image of the split.
        targets: The target of each.
        is_color: Whether the images have three channels.
        crop_size: The size of an example, or None to use whole images.
        mix_candidates: The requests from which Mosaic, CutMix and paste draw further images.
    """

    policy: AugmentParams
    sizes: Sequence[Size]
    targets: Sequence[Target]
    is_color: bool
    crop_size: Size | None
    mix_candidates: Sequence[CropRequest]

    def draw_plan(self, request: CropRequest, rng: np.random.Generator) -> AugmentationPlan:
        """Return the parameters of every transform that the example for `request` gets."""
        policy = self.policy
        size = np.array(self.crop_size or self.sizes[request.image_index])
        mosaic = self._draw_mosaic(request, size, rng) if rng.random() < policy.mosaic else None
        base = mosaic or self._draw_patch(request, size, rng)
        width, height = base.output_size
        shape = (height, width, 3) if self.is_color else (height, width)

        cutmix = color = lighting = blur_sigma = noise = salt_and_pepper = None
        if rng.random() < policy.cutmix:
            overlay = self._draw_patch(self._draw_candidate(rng), size, rng)
            cutmix = CutMixPlan(overlay, mixing.draw_cutmix_box(base.output_size, rng))
        if self.is_color and (policy.saturation or policy.hue):
            color = photometric.draw_color(policy, rng)
        if rng.random() < policy.lighting:
            lighting = photometric.draw_lighting(policy, rng)
        if rng.random() < policy.blur:
            blur_sigma = rng.uniform(0, policy.blur_sigma)
        if rng.random() < policy.gaussian_noise:
            noise = photometric.draw_gaussian_noise(shape, rng.uniform(0, policy.noise_sigma), rng)
        if rng.random() < policy.salt_and_pepper:
            fraction = policy.salt_and_pepper_share
            salt_and_pepper = photometric.draw_salt_and_pepper(shape, fraction, rng)
        return AugmentationPlan(base, cutmix, color, lighting, blur_sigma, noise, salt_and_pepper)

    def _draw_mosaic(
        self, request: CropRequest, size: np.ndarray, rng: np.random.Generator
    ) -> MosaicPlan | None:
        """Return a mosaic with `request` in one cell, or None if its ROI fits in no cell.

        An ROI goes only into a cell that contains it, so a defect is seen with its surroundings.
        """
        cells = mixing.draw_mosaic_cells(size, rng)
        fitting_indices = [
            index for index, cell in enumerate(cells) if self._is_roi_within(request, cell.size)
        ]
        if not fitting_indices:
            return None
        request_cell_index = rng.choice(fitting_indices)
        patches = []
        for index, cell in enumerate(cells):
            cell_request = request
            if index != request_cell_index:
                fitting_candidates = (
                    candidate
                    for candidate in self._iterate_candidates(rng)
                    if self._is_roi_within(candidate, cell.size)
                )
                cell_request = next(fitting_candidates, request)
            patches.append(self._draw_patch(cell_request, cell.size, rng, cell.direction))
        return MosaicPlan(patches, cells, size)

    def _draw_patch(
        self,
        request: CropRequest,
        size: np.ndarray,
        rng: np.random.Generator,
        cell_direction: np.ndarray | None = None,
    ) -> PatchPlan:
        """Return the transforms of one source image. A mosaic cell passes its `cell_direction`."""
        policy = self.policy
        image_size = self.sizes[request.image_index]
        paste = None
        if self.crop_size and request.roi:
            roi = np.array(request.roi)
            has_defects = len(self.targets[request.image_index].labels) > 0
            if policy.paste and has_defects and rng.random() < policy.paste:
                paste = self._draw_paste(image_size, roi, size, rng)
            if paste is not None:
                image_size, roi = paste.params.output_size, paste.params.pasted_box
            affine = geometric.draw_crop_affine(image_size, roi, size, policy, rng)
        elif cell_direction is not None:
            affine = geometric.draw_corner_affine(image_size, cell_direction, size, policy, rng)
        else:
            affine = geometric.draw_image_affine(image_size, policy, rng)
        return PatchPlan(request.image_index, paste, affine, photometric.draw_exposure(policy, rng))

    def _draw_paste(
        self, image_size: Size, roi: np.ndarray, patch_size: np.ndarray, rng: np.random.Generator
    ) -> PastePlan | None:
        """Return the paste of the defect at `roi` onto a good part, or None if there is none."""
        good_indices = (
            candidate.image_index
            for candidate in self._iterate_candidates(rng)
            if not len(self.targets[candidate.image_index].labels)
        )
        background_index = next(good_indices, None)
        if background_index is None or not compute_areas(roi):  # zero area marks background
            return None
        params = draw_paste(image_size, roi, self.sizes[background_index], 2 * patch_size, rng)
        return None if params is None else PastePlan(background_index, params)

    def _draw_candidate(self, rng: np.random.Generator) -> CropRequest:
        return self.mix_candidates[int(rng.integers(len(self.mix_candidates)))]

    def _iterate_candidates(self, rng: np.random.Generator) -> Iterator[CropRequest]:
        """Yield a limited number of random candidates, each drawn only when it is consumed."""
        for _ in range(_MAX_CANDIDATE_ATTEMPTS):
            yield self._draw_candidate(rng)

    def _is_roi_within(self, request: CropRequest, size: np.ndarray) -> bool:
        """Return whether the ROI is no larger than `size`. That is always so for whole images."""
        if not (self.crop_size and request.roi):
            return True
        x0, y0, x1, y1 = request.roi
        return x1 - x0 <= size[0] and y1 - y0 <= size[1]
