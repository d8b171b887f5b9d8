"""Logging each pipeline run as one MLflow run.

Train opens the run, and register claims and completes it. If train was skipped, its run is
already claimed, so register opens a new one and fills it from the stages' records.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from flawline.structures.records import (
    TRAINING_TAG,
    StageRecord,
    get_record_directory,
    inherit_records,
    read_records,
)
from flawline.tracking.store import FAIL_FAST, get_experiment_id, get_tracking_uri, open_client
from flawline.utils import console
from flawline.utils.errors import FlawlineError, redact_passwords
from flawline.utils.files import compute_fingerprint
from flawline.utils.provenance import get_provenance_tags

_PIPELINE_TAG = "pipeline_hash"
_COMPARISON_TAG = "comparison_hash"
_RETRY_INTERVAL_SECONDS = 300  # each request to an unresponsive server blocks the training

History = list[dict[str, float]]  # the metrics of each epoch


@contextmanager
def open_live_run(output_directory: Path) -> Iterator[Callable[[History], None]]:
    """Open the run of the training whose records are in `output_directory`.

    Yields a function that takes the history so far and logs its new epochs. It does not raise if
    the server has become unreachable, since register logs the missing epochs later.
    """
    records = read_records(output_directory)
    with open_client(FAIL_FAST) as client:
        run_id = _get_or_create_unclaimed_run(client, records["train"].tags[TRAINING_TAG])
        client.update_run(run_id, "RUNNING")
        _log_records(client, run_id, records)
        # An unusable artifact store fails here, before the training.
        anchors_directory = get_record_directory(output_directory, "anchors")
        client.log_artifacts(run_id, str(anchors_directory), "anchors")
    latest_history: History = []
    next_attempt_time = 0.0

    def log_history(history: History) -> None:
        nonlocal latest_history, next_attempt_time
        latest_history = history
        if time.monotonic() < next_attempt_time:
            return
        try:
            with open_client(FAIL_FAST) as client:
                _log_history(client, run_id, "train", history)
        except FlawlineError:
            next_attempt_time = time.monotonic() + _RETRY_INTERVAL_SECONDS
            console.stderr.print(
                "MLflow does not respond. Training continues, and its metrics are logged later."
            )

    status = "FAILED"
    try:
        yield log_history
        status = "FINISHED"
    finally:
        with suppress(FlawlineError), open_client(FAIL_FAST) as client:
            _log_history(client, run_id, "train", latest_history)
            client.set_terminated(run_id, status)


def publish_run(stage_directory: Path, model_path: Path) -> str:
    """Log all the records in a stage's output, and return the run's id. It is idempotent.

    `model_path` is the bundle or the model file, whose content identifies the run together with
    the params.
    """
    records = read_records(stage_directory)
    training_hash = records["train"].tags[TRAINING_TAG]
    params_texts = [str(record.flatten_params()) for record in records.values()]
    pipeline_hash = compute_fingerprint(training_hash, model_path, *params_texts)
    with open_client() as client:
        if claimed_runs := _find_tagged_runs(client, _PIPELINE_TAG, pipeline_hash):
            run_id = str(claimed_runs[0].info.run_id)
        else:
            run_id = _get_or_create_unclaimed_run(client, training_hash)
            # Claimed first: MLflow's params are immutable, so no other pipeline run may share it.
            client.set_tag(run_id, _PIPELINE_TAG, pipeline_hash)
        _log_records(client, run_id, records)
        for stage in records:
            client.log_artifacts(run_id, str(get_record_directory(stage_directory, stage)), stage)
        client.set_terminated(run_id)
    return run_id


def publish_labelled_run(label: StageRecord, stage_directory: Path, model_path: Path) -> None:
    """Publish a run that never reaches register, with the additional record `label`.

    `stage_directory` is not modified.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        inherit_records(directory, stage_directory)
        label.write_to_output(directory)
        publish_run(directory, model_path)


def get_or_create_parent_run(name: str, comparison_hash: str) -> str:
    """Return the id of the empty run under which MLflow's UI groups a comparison's runs."""
    with open_client() as client:
        if existing_runs := _find_tagged_runs(client, _COMPARISON_TAG, comparison_hash):
            return str(existing_runs[0].info.run_id)
        run = client.create_run(
            get_experiment_id(client), tags={_COMPARISON_TAG: comparison_hash}, run_name=name
        )
        client.set_terminated(run.info.run_id)
    return str(run.info.run_id)


def get_run_url(run_id: str) -> str:
    """Return the run's address in MLflow's UI, without credentials."""
    with open_client() as client:
        experiment_id = client.get_run(run_id).info.experiment_id
    server_url = redact_passwords(get_tracking_uri()).rstrip("/")
    return f"{server_url}/#/experiments/{experiment_id}/runs/{run_id}"


def _find_tagged_runs(client: MlflowClient, tag: str, value: str) -> list[Run]:
    return client.search_runs([get_experiment_id(client)], f"tags.{tag} = '{value}'")


def _get_or_create_unclaimed_run(client: MlflowClient, training_hash: str) -> str:
    """Return the id of a run of this training that no pipeline run has claimed."""
    for run in _find_tagged_runs(client, TRAINING_TAG, training_hash):
        if _PIPELINE_TAG not in run.data.tags:
            return str(run.info.run_id)
    run = client.create_run(
        get_experiment_id(client),
        tags={TRAINING_TAG: training_hash},
        run_name=os.getenv("DVC_EXP_NAME"),
    )
    return str(run.info.run_id)


def _log_records(client: MlflowClient, run_id: str, records: dict[str, StageRecord]) -> None:
    """Log the provenance and `records`. Provenance and metrics that the run has are skipped."""
    logged = client.get_run(run_id).data
    timestamp = _get_timestamp_ms()
    provenance_tags = [
        RunTag(key, value) for key, value in get_provenance_tags().items() if key not in logged.tags
    ]
    client.log_batch(run_id, tags=provenance_tags)
    for record in records.values():
        metrics = [
            Metric(key, value, timestamp, step=0)
            for key, value in record.metrics.items()
            if key not in logged.metrics
        ]
        params = [Param(key, value) for key, value in record.flatten_params().items()]
        tags = [RunTag(key, value) for key, value in record.tags.items()]
        client.log_batch(run_id, metrics, params, tags)
        _log_history(client, run_id, record.stage, record.history)


def _log_history(client: MlflowClient, run_id: str, stage: str, history: History) -> None:
    """Log the epochs of `history` that the run does not have yet."""
    if not history:
        return
    logged_epoch_count = int(client.get_run(run_id).data.metrics.get(f"{stage}.epoch", 0))
    metrics = [
        Metric(f"{stage}.{name}", value, _get_timestamp_ms(), step=int(row["epoch"]))
        for row in history[logged_epoch_count:]
        for name, value in row.items()
    ]
    client.log_batch(run_id, metrics)


def _get_timestamp_ms() -> int:
    return int(1000 * time.time())
