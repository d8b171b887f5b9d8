"""The prune stage: the smallest ONNX model that keeps the validation accuracy and error rates."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch

from flawline.compression.block_pruning import prune_blocks
from flawline.compression.channel_pruning import (
    has_batch_norm,
    prune_channels,
    recalibrate_batch_norm,
)
from flawline.compression.steps import CompressionCandidates, CompressionStep
from flawline.config.params import FLIPS_ONLY, PruneParams
from flawline.config.train import TrainParams
from flawline.data.dataset import Dataset
from flawline.data.preprocessed import (
    VARIANTS_FILE,
    PreprocessedSplit,
    PreprocessingVariant,
    PreprocessingVariants,
    load_split,
)
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.fit import fit_model
from flawline.engine.training_config import TRAINING_CONFIG_FILE, TrainingConfig
from flawline.imaging.preprocess import convert_to_batch
from flawline.inference.bundle import MODEL_FILE, WEIGHTS_FILE, Manifest
from flawline.models.detector import Detector
from flawline.models.tta import list_tta_flips
from flawline.models.weights import load_detector
from flawline.pipeline.graph import STAGES
from flawline.postprocess.nms import NMS_IOU
from flawline.postprocess.tiles import compute_tile_boxes, crop_tile
from flawline.structures.geometry import SIZE_DIVISOR
from flawline.structures.records import StageRecord, inherit_records
from flawline.transforms.augment import Augmenter
from flawline.transforms.sampler import Sampler
from flawline.utils import console
from flawline.utils.files import compute_fingerprint
from flawline.utils.locations import Location

_CALIBRATION_IMAGE_COUNT = 128
_PARITY_IMAGE_COUNT = 3


def run_prune(
    params: PruneParams,
    ingest_directory: Path,
    enhance_directory: Path,
    train_directory: Path,
    checkpoint_file: Location,
    output_directory: Path,
) -> None:
    """Prune, fine-tune and quantize the trained model, and write the last accepted step as ONNX.

    The unpruned weights are copied beside it. Fine-tuning resumes from `checkpoint_file`.
    """
    dataset = Dataset(ingest_directory)
    config = TrainingConfig.read(train_directory / TRAINING_CONFIG_FILE)
    train_split = load_split(dataset, enhance_directory, "train").select_variant(config.variant)
    val_split = load_split(dataset, enhance_directory, "val").select_variant(config.variant)
    calibration_images = _sample_calibration_images(train_split, config.variant)
    examples = _create_example_inputs(train_split, config.variant, calibration_images)
    model = load_detector(train_directory / WEIGHTS_FILE)
    variants = PreprocessingVariants.read(enhance_directory / VARIANTS_FILE)
    preprocessing = variants.preprocessing[config.variant]
    manifest = Manifest(
        model.spec.output_classes,
        preprocessing,
        NMS_IOU,
        nms_config=model.spec.nms_config,
        anomaly_label=model.spec.anomaly_label,
    )
    tta_flips = (
        list_tta_flips(config.policy)
        if params.mirrors and model.head.capabilities.supports_flip_tta
        else []
    )
    record = StageRecord(stage="prune", params=params.model_dump())

    with tempfile.TemporaryDirectory() as temporary_directory:
        candidates = CompressionCandidates(
            dataset, manifest, params.tolerance, tta_flips, Path(temporary_directory)
        )
        candidates.add_float_step("trained", model, examples)
        no_compression_reason = _get_no_compression_reason(model, val_split)
        if skip_reason := no_compression_reason or _get_no_pruning_reason(model):
            console.stdout.print(skip_reason)
        elif params.ratio or params.layer_ratio:
            pruned = _prune_model(model, examples[0], params)
            recalibrated = recalibrate_batch_norm(pruned, torch.tensor(calibration_images))
            candidates.add_float_step("slimmed", recalibrated, examples)
            fingerprint = compute_fingerprint(
                params.model_dump_json(), train_directory, *STAGES["prune"].code_dependencies
            )
            record.history = fit_model(
                pruned,
                train_split,
                val_split,
                config.policy,
                _create_finetune_params(config.params, params.finetune_share),
                Checkpoint(checkpoint_file, fingerprint),
                teacher=model if model.head.capabilities.supports_distillation else None,
            ).history
            candidates.add_float_step("fine-tuned", pruned, examples)
        if params.int8 and not no_compression_reason:
            candidates.add_int8_step("int8", model, calibration_images)
        selected_file = candidates.get_model_file(candidates.selected_step.name)
        shutil.copyfile(selected_file, output_directory / MODEL_FILE)
    shutil.copyfile(train_directory / WEIGHTS_FILE, output_directory / WEIGHTS_FILE)
    manifest.write(output_directory)

    inherit_records(output_directory, train_directory)
    record.details = {"steps": candidates.steps, "skipped": skip_reason}
    record.metrics = {
        f"prune.{step.name}.{key}": value
        for step in candidates.steps
        for key, value in step.model_dump(exclude={"name"}, exclude_none=True).items()
    }
    record.write_to_output(output_directory)
    has_map = val_split.has_boxes and model.head.capabilities.predicts_boxes
    _print_steps(candidates.steps, has_map)


def _get_no_compression_reason(model: Detector, val_split: PreprocessedSplit) -> str | None:
    """Return the message that says why `model` is neither pruned nor quantized, or None."""
    if model.anomaly:
        return "A model with an anomaly model is exported without pruning or INT8."
    if not model.head.capabilities.has_network:
        return "This model is not a neural network, so it is exported without pruning or INT8."
    if not val_split.has_boxes:
        return (
            "The validation split has no defect to check a smaller model on, so this one is "
            "exported without pruning or INT8."
        )
    return None


def _get_no_pruning_reason(model: Detector) -> str | None:
    """Return the message that says why `model` cannot be pruned, or None if it can."""
    if not has_batch_norm(model):
        return "This network is not pruned, because it has no batch norm to rank its channels by."
    return None


def _prune_model(model: Detector, example: torch.Tensor, params: PruneParams) -> Detector:
    """Return a copy of `model` without the blocks and channels that `params` remove."""
    pruned = prune_blocks(model, example, params.layer_ratio)
    if not params.ratio:
        return pruned
    return prune_channels(pruned, example, params.ratio, params.spared_width)


def _create_finetune_params(params: TrainParams, epoch_fraction: float) -> TrainParams:
    """Return the training's `params` with `epoch_fraction` of its epochs, and no L1 penalty."""
    epochs = math.ceil(epoch_fraction * params.epochs)
    return params.model_copy(update={"epochs": epochs, "sparsity": 0.0})


def _sample_calibration_images(
    split: PreprocessedSplit, variant: PreprocessingVariant
) -> np.ndarray:
    """Return training examples (N, H, W, C), including defects, augmented only by flips."""
    rng = np.random.default_rng(0)
    requests = Sampler(split).draw_requests(rng)[:_CALIBRATION_IMAGE_COUNT]
    augmenter = Augmenter(split, variant, FLIPS_ONLY, requests)
    images = [augmenter.create_sample(request, rng).image for request in requests]
    return convert_to_batch(np.stack(images))


def _create_example_inputs(
    split: PreprocessedSplit, variant: PreprocessingVariant, calibration_images: np.ndarray
) -> list[torch.Tensor]:
    """Return inputs (1, H, W, C) of each size that the exported graph must accept.

    The first is the first tile of the image of median area.
    """
    median_index = int(np.argsort(np.prod(split.sizes, axis=1))[len(split.sizes) // 2])
    tile_box = compute_tile_boxes(split.sizes[median_index], split.geometry.input_size)[0]
    tile = crop_tile(split.images[variant][median_index], tile_box)
    images = [tile, *calibration_images[:_PARITY_IMAGE_COUNT]]
    if split.geometry.crop_size:
        # An image that is resized by a fixed factor can have any size, not only this data set's.
        images.append(tile[:SIZE_DIVISOR, :SIZE_DIVISOR])
    return [torch.tensor(convert_to_batch(image[None])) for image in images]


def _print_steps(steps: list[CompressionStep], has_map: bool) -> None:
    """Print a row for each of `steps`. `has_map` says whether the validation mAP is defined."""
    console.print_table(
        [
            "Step",
            "MB",
            "MFLOPs",
            "ms",
            "Val mAP50",
            "Val mAP50-95",
            "Escapes",
            "False rejects",
            "Kept",
        ],
        [
            [
                step.name,
                f"{step.megabytes:.2f}",
                f"{step.mflops:.0f}",
                f"{step.latency_ms:.2f}",
                f"{step.val_map50:.3f}" if has_map else "unknown",
                f"{step.val_map50_95:.3f}" if has_map else "unknown",
                console.format_percent(step.val_escape_rate),
                console.format_percent(step.val_false_reject_rate),
                "yes" if step.kept else "no",
            ]
            for step in steps
        ],
    )
