"""The choice between supervised training, an anomaly model, and both."""

from collections.abc import Sequence
from typing import Literal

from flawline.config.train import TrainParams
from flawline.data.dataset import ImageRecord
from flawline.utils.errors import FlawlineError

TrainingMode = Literal["supervised", "anomaly", "hybrid"]

MAX_HYBRID_DEFECTIVE_COUNT = 20  # with more, the labels alone separate the parts as well
_MIN_HYBRID_GOOD_COUNT = 20  # fewer images do not show how good parts vary


def select_training_mode(params: TrainParams, records: Sequence[ImageRecord]) -> TrainingMode:
    """Return the mode for the train split's `records`, or raise if `params` allow none."""
    defective_count = sum(bool(record.labels) for record in records)
    good_count = len(records) - defective_count
    capabilities = params.network.capabilities
    if not defective_count and params.anomaly == "off":
        raise FlawlineError(
            "The train split has no labelled defect, and train.anomaly is off. "
            "Set it to auto to train on good parts alone, or label some defects."
        )
    if not good_count and (params.anomaly == "on" or not capabilities.predicts_boxes):
        raise FlawlineError(
            "An anomaly model needs good parts, and the train split has none. Add some, or set "
            "train.anomaly to auto and train.network.head to distance."
        )
    if not defective_count or not capabilities.predicts_boxes:
        return "anomaly"
    has_few_defects = (
        defective_count <= MAX_HYBRID_DEFECTIVE_COUNT and good_count >= _MIN_HYBRID_GOOD_COUNT
    )
    if params.anomaly == "on" or (
        params.anomaly == "auto" and has_few_defects and params.supports_anomaly_fusion
    ):
        return "hybrid"
    return "supervised"
