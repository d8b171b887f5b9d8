"""Stage 3: the augmentation policy that train applies at every step, and a preview of it."""

from pathlib import Path

import numpy as np

from flawline.config.params import AugmentParams
from flawline.data.dataset import Dataset
from flawline.data.preprocessed import PreprocessedSplit, load_split
from flawline.imaging.draw import convert_to_bgr, create_contact_sheet, draw_boxes, save_jpeg
from flawline.structures.geometry import get_image_size
from flawline.structures.records import StageRecord, get_record_directory
from flawline.structures.sample import Sample
from flawline.transforms.augment import Augmenter
from flawline.transforms.masks import rasterize_target
from flawline.transforms.policy import POLICY_FILE, AugmentationPolicy
from flawline.transforms.sampler import Sampler

_PREVIEW_SHAPE = (3, 6)  # rows and columns of examples
_MASK_COLOR = np.array([255, 0, 255])  # BGR
_MASK_OPACITY = 0.4


def run_augment(
    params: AugmentParams, ingest_directory: Path, enhance_directory: Path, output_directory: Path
) -> None:
    """Write the policy, the preview and the stage's record into `output_directory`."""
    AugmentationPolicy(augment=params).write(output_directory / POLICY_FILE)
    train_split = load_split(Dataset(ingest_directory), enhance_directory, "train")
    preview_file = get_record_directory(output_directory, "augment") / "preview.jpg"
    save_jpeg(_create_preview(train_split, params), preview_file)
    StageRecord(stage="augment", params=params.model_dump()).write_to_output(output_directory)


def _create_preview(split: PreprocessedSplit, policy: AugmentParams) -> np.ndarray:
    """Return a contact sheet of augmented examples of the first variant, with their labels."""
    rng = np.random.default_rng(0)
    requests = Sampler(split).draw_requests(rng)
    augmenter = Augmenter(split, next(iter(split.images)), policy, requests)
    rows = []
    for indices in rng.integers(len(requests), size=_PREVIEW_SHAPE):
        samples = [augmenter.create_sample(requests[index], rng) for index in indices]
        rows.append([_draw_sample(sample) for sample in samples])
    return create_contact_sheet(rows)


def _draw_sample(sample: Sample) -> np.ndarray:
    """Return the image in BGR with its boxes, and with the area inside its outlines tinted."""
    image = convert_to_bgr(sample.image)
    coverage = rasterize_target(sample.target, get_image_size(image)).clip(min=0)
    tinted_image = image + _MASK_OPACITY * coverage[..., None] * (_MASK_COLOR - image)
    return draw_boxes(np.rint(tinted_image).astype(np.uint8), sample.target.boxes)
