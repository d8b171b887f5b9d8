"""The training mode that the train stage selected, and what it means for the metrics."""

from collections.abc import Mapping

from flawline.structures.records import StageRecord

SUPERVISED = "supervised"
ANOMALY = "anomaly"

_EXPLANATIONS = {
    SUPERVISED: "The detector learned the defects from their labels",
    "hybrid": (
        "The model combines a detector of the labelled defects with an anomaly model of the good "
        "images"
    ),
    ANOMALY: (
        "The model was fitted to the good images alone, and gives any region that differs from "
        "them the label anomaly"
    ),
}


def get_training_mode(records: Mapping[str, StageRecord]) -> str:
    """Return `supervised`, `hybrid` or `anomaly`. Earlier releases trained only the first."""
    return records["train"].tags["training_mode"]


def format_training_mode(records: Mapping[str, StageRecord]) -> str:
    """Return a sentence that names the training mode, and the data and settings that led to it."""
    mode = get_training_mode(records)
    counts = records["ingest"].details["counts"]["train"]
    params = records["train"].params
    setting = ""
    if params.get("network", {}).get("head") == ANOMALY:
        setting = " and train.network.head is anomaly"
    elif params.get("anomaly", "auto") != "auto":
        setting = f" and train.anomaly is {params['anomaly']}"
    return (
        f"Training mode: {mode}, because the training split has "
        f"{counts['images'] - counts['good']} defective and {counts['good']} good images{setting}. "
        f"{_EXPLANATIONS[mode]}."
    )


def has_validation_map(records: Mapping[str, StageRecord]) -> bool:
    """Return whether validation mAP is defined: it needs labelled boxes, and a model of classes."""
    counts = records["ingest"].details["counts"]["val"]
    return get_training_mode(records) != ANOMALY and counts["good"] < counts["images"]
