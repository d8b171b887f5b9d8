"""Stage records: the params, metrics and tags of a stage's run.

Each stage stores its record in its output directory, with copies of its inputs' records. The last
stage therefore has the records of the whole pipeline, even of the stages that DVC skipped.
"""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from flawline.utils.migrations.records import RECORD_VERSION, migrate_record
from flawline.utils.versioned import VersionedModel

TRAINING_TAG = "training_hash"

# The nested sections of `params.yaml`, whose keys MLflow gets as separate params. Any other
# mapping, such as `ingest.classes`, has user-defined keys and is logged as one JSON value.
PARAM_SUBSECTIONS = ("train.network", "train.loss", "train.rcnn")

_RECORDS_DIRECTORY = "records"
_RECORD_FILE = "record.json"
_MAX_CLASS_NAME_LENGTH = 100  # in a metric's name


class StageRecord(VersionedModel):
    """The record of one run of a stage, which MLflow and the report read.

    Attributes:
        stage: The stage's name.
        params: Its section of the params.
        tags: MLflow tags.
        metrics: MLflow metrics.
        history: The metrics of each epoch.
        details: Further values for the report.
    """

    format: int = RECORD_VERSION
    stage: str
    params: dict[str, Any]
    tags: dict[str, str] = {}
    metrics: dict[str, float] = {}
    history: list[dict[str, float]] = []
    details: dict[str, Any] = {}

    @staticmethod
    def migrate_values(values: dict[str, Any]) -> dict[str, Any]:
        return migrate_record(values)

    def write_to_output(self, output_directory: Path) -> None:
        """Write the record into the stage's `output_directory`."""
        self.write(get_record_directory(output_directory, self.stage) / _RECORD_FILE)

    def flatten_params(self) -> dict[str, str]:
        """Return the params by dotted name, as MLflow logs them. Non-string values become JSON."""
        values: dict[str, Any] = {}
        for key, value in self.params.items():
            name = f"{self.stage}.{key}"
            if name in PARAM_SUBSECTIONS:
                values |= {f"{name}.{nested_key}": value[nested_key] for nested_key in value}
            else:
                values[name] = value
        return {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in values.items()
        }


def get_record_directory(output_directory: Path, stage: str) -> Path:
    """Return the subdirectory of `output_directory` for the record and the charts of `stage`."""
    return output_directory / _RECORDS_DIRECTORY / stage


def inherit_records(output_directory: Path, *input_directories: Path) -> None:
    """Copy the records in each of `input_directories` into `output_directory`."""
    for input_directory in input_directories:
        shutil.copytree(
            input_directory / _RECORDS_DIRECTORY,
            output_directory / _RECORDS_DIRECTORY,
            dirs_exist_ok=True,
            # Without the file modes: DVC may have linked the inputs read-only from its cache.
            copy_function=shutil.copyfile,
        )


def read_records(output_directory: Path) -> dict[str, StageRecord]:
    """Return the records in a stage's `output_directory`, by stage name."""
    return {
        path.parent.name: StageRecord.read(path)
        for path in sorted(output_directory.glob(f"{_RECORDS_DIRECTORY}/*/{_RECORD_FILE}"))
    }


def get_selected_step(prune_record: StageRecord) -> dict[str, Any]:
    """Return the last compression step that prune accepted, whose model is in the bundle."""
    return [step for step in prune_record.details["steps"] if step["kept"]][-1]


def create_class_metrics(prefix: str, values_by_class: dict[str, float]) -> dict[str, float]:
    """Return `values_by_class` under the metric names `<prefix>.<class name>`.

    Characters that MLflow rejects become underscores. A class name that had to be changed gets
    its index as a suffix, so that the metric names stay unique.
    """
    metrics = {}
    for index, (class_name, value) in enumerate(values_by_class.items()):
        sanitized_name = re.sub(r"[^\w-]", "_", class_name)[:_MAX_CLASS_NAME_LENGTH]
        suffix = "" if sanitized_name == class_name else f".{index}"
        metrics[f"{prefix}.{sanitized_name}{suffix}"] = value
    return metrics
