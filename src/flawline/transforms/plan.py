"""The apply step of augmentation: the parameters of one training example, and their use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.structures.sample import Sample
from flawline.structures.target import Target
from flawline.transforms import photometric
from flawline.transforms.geometric import AffineParams, apply_affine
from flawline.transforms.mixing import MosaicCell, apply_cutmix, compose_mosaic
from flawline.transforms.paste import PasteParams, apply_paste
from flawline.transforms.photometric import ColorParams, ExposureParams, SaltAndPepperParams


@dataclass(frozen=True)
class PastePlan:
    """The paste of a defect onto the good part at `background_index` of the split."""

    background_index: int
    params: PasteParams


@dataclass(frozen=True)
class PatchPlan:
    """The transforms of one source image into a sample, a mosaic cell or a CutMix overlay."""

    image_index: int
    paste: PastePlan | None
    affine: AffineParams
    exposure: ExposureParams

    @property
    def output_size(self) -> np.ndarray:
        """The patch's width and height."""
        return self.affine.output_size


@dataclass(frozen=True)
class MosaicPlan:
    """A mosaic of `output_size`, with a patch for each of its cells."""

    patches: list[PatchPlan]
    cells: list[MosaicCell]
    output_size: np.ndarray


@dataclass(frozen=True)
class CutMixPlan:
    """The replacement of the region `box` (4,) by the same region of `overlay`."""

    overlay: PatchPlan
    box: np.ndarray


@dataclass(frozen=True)
class AugmentationPlan:
    """Every random choice of one training example, in the order of use. None skips a transform."""

    base: PatchPlan | MosaicPlan
    cutmix: CutMixPlan | None = None
    color: ColorParams | None = None
    lighting: ExposureParams | None = None
    blur_sigma: float | None = None
    noise: np.ndarray | None = None
    salt_and_pepper: SaltAndPepperParams | None = None


def apply_plan(
    plan: AugmentationPlan, images: Sequence[np.ndarray], targets: Sequence[Target]
) -> Sample:
    """Return the training example that `plan` describes, from a split's `images` and `targets`."""
    if isinstance(plan.base, MosaicPlan):
        patches = [_create_patch(patch, images, targets) for patch in plan.base.patches]
        sample = compose_mosaic(patches, plan.base.cells, plan.base.output_size)
    else:
        sample = _create_patch(plan.base, images, targets)
    if plan.cutmix is not None:
        overlay = _create_patch(plan.cutmix.overlay, images, targets)
        sample = apply_cutmix(sample, overlay, plan.cutmix.box)

    image = sample.image
    if plan.color is not None:
        image = photometric.adjust_hue_saturation(image, plan.color)
    # After the mixing: strong differences between cells would hide low-contrast defects.
    if plan.lighting is not None:
        image = photometric.adjust_brightness_contrast(image, plan.lighting)
    if plan.blur_sigma is not None:
        image = photometric.apply_blur(image, plan.blur_sigma)
    if plan.noise is not None:
        image = photometric.add_noise(image, plan.noise)
    if plan.salt_and_pepper is not None:
        image = photometric.add_salt_and_pepper(image, plan.salt_and_pepper)
    return replace(sample, image=image)


def _create_patch(
    plan: PatchPlan, images: Sequence[np.ndarray], targets: Sequence[Target]
) -> Sample:
    sample = Sample(images[plan.image_index], targets[plan.image_index])
    if plan.paste is not None:
        sample = apply_paste(sample, images[plan.paste.background_index], plan.paste.params)
    sample = apply_affine(sample, plan.affine)
    image = photometric.adjust_brightness_contrast(sample.image, plan.exposure)
    return replace(sample, image=image)
