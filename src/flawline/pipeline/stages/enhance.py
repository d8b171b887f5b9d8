"""The enhance stage: store the resized train and val images, with and without enhancement."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from flawline.config.enhance import EnhanceParams
from flawline.data.dataset import Dataset, ImageRecord, Split
from flawline.data.preprocessed import (
    VARIANTS_FILE,
    PreprocessingVariant,
    PreprocessingVariants,
    get_variant_file,
)
from flawline.imaging.draw import create_contact_sheet, save_jpeg
from flawline.imaging.enhance import apply_chain
from flawline.imaging.preprocess import Preprocessing
from flawline.postprocess.full_image import resize_for_full_image_pass
from flawline.structures.geometry import get_image_size
from flawline.structures.records import StageRecord, get_record_directory
from flawline.transforms.geometric import extract_centered_crop
from flawline.utils.parallel import map_images

_PREVIEW_FILE = "before_and_after.jpg"
_PREVIEW_COLUMN_COUNT = 6


def run_enhance(params: EnhanceParams, ingest_directory: Path, output_directory: Path) -> None:
    """Write each variant that `params.use` allows, a preview, and the stage's record."""
    dataset = Dataset(ingest_directory)
    enhanced = replace(dataset.preprocessing, chain=[step.model_dump() for step in params.chain])
    variants: dict[PreprocessingVariant, Preprocessing] = {}
    if params.use != "on":
        variants["plain"] = dataset.preprocessing
    if params.use != "off":
        variants["enhanced"] = enhanced
    PreprocessingVariants(preprocessing=variants).write(output_directory / VARIANTS_FILE)
    for split in ("train", "val"):
        _write_split(dataset, split, variants, output_directory)

    preview_file = get_record_directory(output_directory, "enhance") / _PREVIEW_FILE
    save_jpeg(_create_preview(dataset, enhanced), preview_file)
    StageRecord(stage="enhance", params=params.model_dump()).write_to_output(output_directory)


def _create_preview(dataset: Dataset, enhanced: Preprocessing) -> np.ndarray:
    """Return a contact sheet of defects: one row before enhancement, and one row after it.

    If the train split has no defect, it shows the centers of good images.
    """
    train_records = dataset.get_records("train")
    records = [record for record in train_records if record.labels] or train_records
    step = max(1, len(records) // _PREVIEW_COLUMN_COUNT)
    crop_size = dataset.index.geometry.sample_size
    plain_crops, enhanced_crops = [], []
    for record in records[::step][:_PREVIEW_COLUMN_COUNT]:
        image = dataset.preprocessing(dataset.read_image(record))
        size = get_image_size(image)
        box = record.get_target(size).boxes[0] if record.labels else np.array([0, 0, *size])
        plain_crops.append(extract_centered_crop(image, box, crop_size))
        enhanced_crops.append(
            extract_centered_crop(apply_chain(image, enhanced.chain), box, crop_size)
        )
    return create_contact_sheet([plain_crops, enhanced_crops])


def _write_split(
    dataset: Dataset,
    split: Split,
    variants: dict[PreprocessingVariant, Preprocessing],
    output_directory: Path,
) -> None:
    """Write one file per variant, in the layout that `MemmapImages` reads."""
    full_image_scale = dataset.index.geometry.full_image_scale

    def preprocess_record(record: ImageRecord) -> list[list[np.ndarray]]:
        """Return, for each variant, the image and any input of the full-image pass."""
        resized_image = dataset.preprocessing(dataset.read_image(record))  # once for all variants
        images = [apply_chain(resized_image, variant.chain) for variant in variants.values()]
        if not full_image_scale:
            return [[image] for image in images]
        return [[image, resize_for_full_image_pass(image, full_image_scale)] for image in images]

    records = dataset.get_records(split)
    pixel_count = sum(math.prod(size) for size, _ in dataset.list_resized_targets(split))
    byte_count = dataset.index.channels * pixel_count
    header = {"descr": "|u1", "fortran_order": False, "shape": (byte_count,)}
    with ExitStack() as stack:
        files = [
            stack.enter_context(get_variant_file(output_directory, split, variant).open("wb"))
            for variant in variants
        ]
        for file in files:
            np.lib.format.write_array_header_1_0(file, header)
        weights = [math.prod(record.size) for record in records]
        for images_by_variant in map_images(preprocess_record, records, weights):
            for file, images in zip(files, images_by_variant, strict=True):
                file.writelines(image.data for image in images)
