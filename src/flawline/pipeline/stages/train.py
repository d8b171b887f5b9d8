"""Stage 5: the trained weights and their curves, logged to MLflow while the training runs."""

import csv
from pathlib import Path

import torch

from flawline.config.heads import ANOMALY_ONLY_HEAD
from flawline.config.train import TrainParams
from flawline.data.dataset import Dataset
from flawline.data.preprocessed import PreprocessedSplit, PreprocessingVariant, load_split
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.fit import fit_model
from flawline.engine.hardware import select_device
from flawline.engine.strategies.anomaly import fit_anomaly_model
from flawline.engine.training_config import TRAINING_CONFIG_FILE, TrainingConfig
from flawline.engine.training_mode import select_training_mode
from flawline.engine.training_state import EpochMetrics, TrainingState
from flawline.engine.tuning import tune_fragment_merging, tune_head_settings
from flawline.inference.bundle import WEIGHTS_FILE, read_training_image_hashes, verify_file
from flawline.models.anomaly import AnomalyModel
from flawline.models.detector import Detector
from flawline.models.spec import ANCHORS_FILE, Anchors, DetectorSpec, Level
from flawline.models.weights import load_detector, save_detector, warm_start_model
from flawline.pipeline.graph import STAGES
from flawline.structures.records import TRAINING_TAG, StageRecord, inherit_records
from flawline.tracking.model_source import open_bundle
from flawline.tracking.runs import open_live_run
from flawline.transforms.policy import POLICY_FILE, AugmentationPolicy
from flawline.utils import console
from flawline.utils.files import compute_fingerprint
from flawline.utils.locations import Location, open_local_copy

_CURVES_FILE = "curves.csv"
_MODE_DESCRIPTIONS = {
    "supervised": "Training a detector on the labelled defects.",
    "anomaly": "Fitting an anomaly model on the good parts alone.",
    "hybrid": "Training a detector on the labelled defects, and an anomaly model on good parts.",
}


def run_train(
    params: TrainParams,
    ingest_directory: Path,
    enhance_directory: Path,
    augment_directory: Path,
    anchors_directory: Path,
    checkpoint_file: Location,
    output_directory: Path,
) -> None:
    """Train the model, and write its weights, config, curves and record into `output_directory`.

    The training resumes from `checkpoint_file` if that has the same params, inputs and code.
    """
    input_directories = (ingest_directory, enhance_directory, augment_directory, anchors_directory)
    dataset = Dataset(ingest_directory)
    policy = AugmentationPolicy.read(augment_directory / POLICY_FILE).augment
    mode = select_training_mode(params, dataset.get_records("train"))
    console.stdout.print(_MODE_DESCRIPTIONS[mode])
    spec = _create_spec(params, dataset, Anchors.read(anchors_directory / ANCHORS_FILE).levels)
    if mode == "anomaly":
        model, inherited_image_hashes = _create_anomaly_only_model(spec, params), set[str]()
    else:
        model, inherited_image_hashes = _create_initial_model(spec, params)
    # The initial weights are hashed too, because the file or alias behind a name can change.
    weights_file = output_directory / WEIGHTS_FILE
    save_detector(model, weights_file)
    training_hash = compute_fingerprint(
        params.model_dump_json(),
        weights_file,
        *input_directories,
        *STAGES["train"].code_dependencies,
    )

    inherit_records(output_directory, *input_directories)
    record = StageRecord(
        stage="train",
        params=params.model_dump(),
        tags={TRAINING_TAG: training_hash, "training_mode": mode},
        details={"seen_before": sorted(inherited_image_hashes)},
    )
    record.write_to_output(output_directory)
    with open_live_run(output_directory) as log_history:
        train_split = load_split(dataset, enhance_directory, "train")
        val_split = load_split(dataset, enhance_directory, "val")
        checkpoint = Checkpoint(checkpoint_file, training_hash)
        state = fit_model(model, train_split, val_split, policy, params, checkpoint, log_history)
    _record_training(record, state)
    _tune_inference_settings(model, val_split, state.variant, record)
    if mode == "hybrid":  # added last, so that validation during the training does not run it
        anomaly_model, device = _add_anomaly_model(model, params), select_device(params.device)
        fit_anomaly_model(anomaly_model, train_split, state.variant, params.seed, device)

    save_detector(model, weights_file)
    # params.max_steps may have lowered the number of epochs.
    actual_params = params.model_copy(update={"epochs": len(state.history)})
    config = TrainingConfig(variant=state.variant, policy=policy, params=actual_params)
    config.write(output_directory / TRAINING_CONFIG_FILE)
    _write_curves(state.history, output_directory / _CURVES_FILE)
    record.write_to_output(output_directory)
    if mode != "anomaly":
        console.stdout.print(f"Keeping epoch {state.best_metrics['epoch']}.")


def _create_spec(params: TrainParams, dataset: Dataset, levels: list[Level]) -> DetectorSpec:
    index = dataset.index
    has_image_labels_only = all(
        box == (0, 0, *record.size)
        for record in dataset.get_records("train")
        for box in record.boxes
    )
    return DetectorSpec.from_params(
        params,
        levels,
        index.classes,
        index.channels,
        trains_on_crops=index.geometry.crop_size is not None,
        has_image_labels_only=has_image_labels_only,
        has_outlines=index.has_outlines,
    )


def _create_initial_model(spec: DetectorSpec, params: TrainParams) -> tuple[Detector, set[str]]:
    """Build the initial model.

    Returns it with the SHA-256 prefixes of the images that `params.start_from` was trained or
    validated on, which are none without `start_from`.
    """
    torch.manual_seed(params.seed)
    if params.start_from:
        with open_bundle(params.start_from) as bundle_directory:
            source_model = load_detector(verify_file(bundle_directory, WEIGHTS_FILE))
            if source_model.head.capabilities.predicts_boxes:  # otherwise it has learnt no weights
                model = warm_start_model(source_model, spec)
                return model, read_training_image_hashes(bundle_directory)
    if params.weights_file:
        with open_local_copy(params.weights_file) as backbone_file:
            return Detector(spec, str(backbone_file)), set()
    return Detector(spec, params.backbone_weights), set()


def _create_anomaly_only_model(spec: DetectorSpec, params: TrainParams) -> Detector:
    """Return a detector for the data that `spec` describes, with only an unfitted anomaly model."""
    torch.manual_seed(params.seed)
    network = spec.network.model_copy(update={"head": ANOMALY_ONLY_HEAD})
    model = Detector(spec.model_copy(update={"network": network}))
    _add_anomaly_model(model, params)
    return model


def _add_anomaly_model(model: Detector, params: TrainParams) -> AnomalyModel:
    """Add an unfitted anomaly model. It downloads weights only if `train.backbone` does too."""
    if params.backbone_weights == "pretrained":
        return model.add_anomaly_model(params.anomaly_backbone, "pretrained")
    if not params.weights_file:
        return model.add_anomaly_model(params.backbone, params.backbone_weights)
    with open_local_copy(params.weights_file) as backbone_file:
        return model.add_anomaly_model(params.backbone, str(backbone_file))


def _record_training(record: StageRecord, state: TrainingState) -> None:
    """Add the history, the best epoch and the selected variant to `record`."""
    record.history = state.history
    record.tags["enhancement"] = "on" if state.variant == "enhanced" else "off"
    record.metrics["train.best_epoch"] = state.best_metrics["epoch"]
    record.metrics["train.best_val_map50"] = state.best_metrics["val_map50"]
    for variant, map50 in state.variant_map50.items():
        record.metrics[f"train.trial_map50_{variant}"] = map50


def _tune_inference_settings(
    model: Detector,
    val_split: PreprocessedSplit,
    variant: PreprocessingVariant,
    record: StageRecord,
) -> None:
    """Select the inference settings of `model`, and print and record each candidate's mAP50."""
    for name, map50_by_value in tune_head_settings(model, val_split, variant).items():
        record.details[f"{name}_sweep"] = list(map50_by_value.items())
        for value, map50 in map50_by_value.items():
            record.metrics[f"train.{name}_{value}_map50"] = map50
            console.stdout.print(f"Validation mAP50 is {map50:.3f} with {name} at {value}.")
    if map50_by_merging := tune_fragment_merging(model, val_split, variant):
        unmerged_map50, merged_map50 = map50_by_merging[False], map50_by_merging[True]
        record.metrics["train.pieces_apart_map50"] = unmerged_map50
        record.metrics["train.pieces_joined_map50"] = merged_map50
        console.stdout.print(
            f"Validation mAP50 is {unmerged_map50:.3f} with overlapping boxes kept separate, "
            f"and {merged_map50:.3f} with them merged."
        )


def _write_curves(history: list[EpochMetrics], path: Path) -> None:
    """Write the validated epochs as CSV. `dvc plots` would draw another's empty cells as zero."""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[-1]))
        writer.writeheader()
        writer.writerows(metrics for metrics in history if "val_map50" in metrics)
