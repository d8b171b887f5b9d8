"""`flawline compare`: train recipes or variants over several seeds, and tabulate their metrics."""

import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from flawline.config.params import Params
from flawline.data.dataset import Dataset
from flawline.data.input_geometry import select_input_geometry
from flawline.evaluation.parts import check_part_ids
from flawline.evaluation.training_mode import has_validation_map
from flawline.inference.bundle import MODEL_FILE
from flawline.orchestration.local_runner import run_stages_until, write_derived_ingest
from flawline.pipeline.graph import ARTIFACTS, BUNDLE_DIRECTORY, REPORTS
from flawline.structures.records import StageRecord, get_selected_step, read_records
from flawline.tracking.runs import get_or_create_parent_run, publish_labelled_run
from flawline.utils import console
from flawline.utils.files import compute_fingerprint
from flawline.utils.locations import write_bytes

COMPARISON_DIRECTORY = ARTIFACTS / "compare"
RESULT_FILE = REPORTS / "comparison.json"

_RunMetrics = dict[str, float]


class _Column(NamedTuple):
    heading: str
    decimal_count: int


_COLUMNS = {
    "val_map50": _Column("Val mAP50", 3),
    "val_map50_95": _Column("Val mAP50-95", 3),
    "val_image_ap": _Column("Val image AP", 3),
    "map50": _Column("Test mAP50", 3),
    "map50_95": _Column("Test mAP50-95", 3),
    "image_ap": _Column("Test image AP", 3),
    "image_auroc": _Column("Test image AUROC", 3),
    "latency_ms": _Column("ms", 1),
    "training_seconds": _Column("Training s", 0),
}


def compare_candidates(candidates: dict[str, Params], seed_count: int, include_test: bool) -> None:
    """Train each candidate with `seed_count` consecutive seeds, and write and print the metrics.

    All share the splits of the workspace's ingest. Evaluate runs only with `include_test`.
    """
    ingest_directory = ARTIFACTS / "ingest"
    units = {params.evaluate.verdict_unit for params in candidates.values()}
    if include_test and "part" in units:
        check_part_ids(Dataset(ingest_directory).index.records)
    params_texts = [params.model_dump_json() for params in candidates.values()]
    data_hash = read_records(ingest_directory)["ingest"].tags["data_hash"]
    parent_run_id = get_or_create_parent_run(
        f"compare {', '.join(candidates)}",
        compute_fingerprint(data_hash, *candidates, *params_texts),
    )
    runs: dict[str, list[_RunMetrics]] = {}
    for name, params in candidates.items():
        data_directory = _apply_image_size(ingest_directory, params.ingest.image_size)
        runs[name] = [
            _run_candidate(name, params, seed, data_directory, parent_run_id, include_test)
            for seed in range(params.train.seed, params.train.seed + seed_count)
        ]

    is_synthetic = Dataset(ingest_directory).index.synthetic
    result = {"runs": runs, "synthetic": is_synthetic}
    write_bytes(RESULT_FILE, json.dumps(result, indent=2).encode() + b"\n")
    title = f"Mean ± standard deviation over {seed_count} seeds" if seed_count > 1 else "One seed"
    if is_synthetic:
        title += ", on synthetic images"
    console.stdout.print(f"\n{title}", style="bold")
    _print_metrics_table(runs)
    console.stdout.print(f"Metrics: {RESULT_FILE}. Runs: flawline ui")


def _apply_image_size(ingest_directory: Path, image_size: int | None) -> Path:
    """Return an output of ingest with the same images and splits, and this `ingest.image_size`."""
    dataset = Dataset(ingest_directory)
    record = read_records(ingest_directory)["ingest"]
    if image_size == record.params["image_size"]:
        return ingest_directory
    geometry = select_input_geometry(dataset.get_records("train"), image_size)
    record.params["image_size"] = image_size
    record.details["framing"] = geometry.format_summary()
    index = dataset.index.model_copy(update={"geometry": geometry})
    output_directory = COMPARISON_DIRECTORY / "ingest"
    write_derived_ingest(ingest_directory, index, record, output_directory)
    return output_directory


def _run_candidate(
    name: str,
    params: Params,
    seed: int,
    ingest_directory: Path,
    parent_run_id: str,
    include_test: bool,
) -> _RunMetrics:
    """Run the stages with `train.seed` set to `seed`, log the run, and return its metrics."""
    run_name = f"{name}, seed {seed}"
    console.stdout.print(run_name, style="bold")
    params = params.model_copy(update={"train": params.train.model_copy(update={"seed": seed})})
    last_stage = "evaluate" if include_test else "prune"
    output_directory = run_stages_until(
        last_stage, params, ingest_directory, COMPARISON_DIRECTORY.joinpath
    )
    label = StageRecord(
        stage="compare",
        params={"name": name, "parent": parent_run_id},
        tags={"mlflow.runName": run_name, "mlflow.parentRunId": parent_run_id},
    )
    model_path = output_directory / (BUNDLE_DIRECTORY if include_test else MODEL_FILE)
    publish_labelled_run(label, output_directory, model_path)
    return {"seed": seed, **_collect_metrics(read_records(output_directory))}


def _collect_metrics(records: dict[str, StageRecord]) -> _RunMetrics:
    """Return the metrics in `_COLUMNS` that are defined for the step that prune selected."""
    metrics: dict[str, Any] = get_selected_step(records["prune"])
    if not has_validation_map(records):
        metrics |= {"val_map50": None, "val_map50_95": None}
    if "evaluate" in records:
        metrics |= records["evaluate"].metrics
    histories = [records[stage].history for stage in ("train", "prune")]
    metrics["training_seconds"] = sum(history[-1]["seconds"] for history in histories if history)
    return {key: metrics[key] for key in _COLUMNS if metrics.get(key) is not None}


def _print_metrics_table(runs: dict[str, list[_RunMetrics]]) -> None:
    defined_keys = {key for seed_runs in runs.values() for run in seed_runs for key in run}
    keys = [key for key in _COLUMNS if key in defined_keys]
    rows = [
        [name, *(_format_metric(seed_runs, key) for key in keys)]
        for name, seed_runs in runs.items()
    ]
    console.print_table(["", *(_COLUMNS[key].heading for key in keys)], rows)


def _format_metric(runs: list[_RunMetrics], key: str) -> str:
    """Return the mean of the metric `key`, with its standard deviation for two or more runs."""
    values = [run[key] for run in runs if key in run]
    if not values:
        return "undefined"
    number_format = f".{_COLUMNS[key].decimal_count}f"
    text = format(statistics.mean(values), number_format)
    if len(values) > 1:
        text += f" ± {statistics.stdev(values):{number_format}}"
    return text
