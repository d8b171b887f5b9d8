"""`flawline cross-validate`: run the pipeline once for each fold, and pool the test verdicts."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from flawline.config.params import Params
from flawline.data.dataset import SPLITS, Dataset, DatasetIndex, Split
from flawline.data.folds import assign_folds
from flawline.evaluation.correlated_groups import find_correlated_groups
from flawline.evaluation.decision import decide_readiness
from flawline.evaluation.metrics import convert_rates_to_metrics
from flawline.evaluation.parts import PartGrouping, check_part_ids
from flawline.evaluation.verdicts import PartVerdicts
from flawline.orchestration.local_runner import run_stages_until, write_derived_ingest
from flawline.pipeline.graph import ARTIFACTS, BUNDLE_DIRECTORY, REPORTS
from flawline.pipeline.stages.evaluate import PREDICTIONS_FILE
from flawline.structures.records import StageRecord, read_records
from flawline.tracking.runs import publish_labelled_run
from flawline.utils import console
from flawline.utils.locations import write_bytes

FOLDS_DIRECTORY = ARTIFACTS / "folds"
RESULT_FILE = REPORTS / "cross_validation.json"

# Scores of different models are not comparable, so these are averaged over the folds, not pooled.
_AVERAGED_METRICS = {"map50": "mAP50", "image_ap": "Image AP", "image_auroc": "Image AUROC"}


def cross_validate(params: Params, fold_count: int) -> None:
    """Train and evaluate on each fold of the workspace's data, and write and print the metrics."""
    ingest_directory = ARTIFACTS / "ingest"
    dataset = Dataset(ingest_directory)
    records = dataset.index.records
    if params.evaluate.verdict_unit == "part":
        check_part_ids(records)
    # No fold may be tested on a defect that it was trained on in another image.
    groups = find_correlated_groups(dataset, records).tolist()
    assignments = assign_folds(
        records, groups, fold_count, params.ingest.val_share, params.ingest.seed
    )
    evaluate_directories = []
    for fold_number, splits in enumerate(assignments, start=1):
        console.stdout.print(f"Fold {fold_number} of {fold_count}", style="bold")
        fold_directory = FOLDS_DIRECTORY / str(fold_number)
        index = _create_fold_index(dataset.index, splits, groups)
        _write_fold_ingest(ingest_directory, index, fold_directory / "ingest")
        evaluate_directories.append(_run_fold(params, fold_directory))

    rates = _pool_verdicts(evaluate_directories).compute_rates()
    decision = decide_readiness(rates, params.evaluate)
    fold_metrics = [read_records(path)["evaluate"].metrics for path in evaluate_directories]
    pooled_metrics = convert_rates_to_metrics(rates)
    for name in _AVERAGED_METRICS:
        values = [metrics[name] for metrics in fold_metrics if name in metrics]
        pooled_metrics[name] = float(np.mean(values)) if values else None
    result = {
        "decision": decision.status,
        **pooled_metrics,
        "verdict_unit": params.evaluate.verdict_unit,
        "folds": fold_metrics,
        "synthetic": dataset.index.synthetic,
    }
    write_bytes(RESULT_FILE, json.dumps(result, indent=2).encode() + b"\n")

    data_note = " of synthetic images" if dataset.index.synthetic else ""
    console.stdout.print(f"\nOver {fold_count} folds{data_note}", style="bold")
    keys = [key for key in _AVERAGED_METRICS if pooled_metrics[key] is not None]
    rows = [
        _format_row(str(number), metrics, keys) for number, metrics in enumerate(fold_metrics, 1)
    ]
    rows.append(_format_row("all", pooled_metrics, keys))
    headings = ["Fold", "Escapes", "False rejects", *(_AVERAGED_METRICS[key] for key in keys)]
    console.print_table(headings, rows)
    console.stdout.print("\n  ".join([decision.headline, *decision.reasons]))
    console.stdout.print(
        f"Metrics: {RESULT_FILE}. Each fold's report: {FOLDS_DIRECTORY}/FOLD/report.html"
    )


def _create_fold_index(index: DatasetIndex, splits: list[Split], groups: list[int]) -> DatasetIndex:
    """Return a copy of `index` with a fold's split and correlated group for each record.

    The correlated groups are the fold's split groups. Evaluate needs them to exclude every test
    image that is correlated with one that `train.start_from` was trained on.
    """
    records = [
        record.model_copy(update={"split": split, "split_group": group})
        for record, split, group in zip(index.records, splits, groups, strict=True)
    ]
    return index.model_copy(update={"records": records})


def _write_fold_ingest(ingest_directory: Path, index: DatasetIndex, output_directory: Path) -> None:
    """Write an output of ingest for a fold's `index`, with the counts of the fold's splits."""
    stage_record = read_records(ingest_directory)["ingest"]
    for split in SPLITS:
        records = [record for record in index.records if record.split == split]
        stage_record.metrics[f"ingest.{split}_images"] = len(records)
        stage_record.details["counts"][split] = {
            "images": len(records),
            "good": sum(not record.labels for record in records),
            "boxes": {
                class_name: sum(record.labels.count(label) for record in records)
                for label, class_name in enumerate(index.classes)
            },
            "outlines": sum(
                bool(outline) for record in records for outline in record.outlines or ()
            ),
            "groups": len({record.split_group for record in records}),
        }
    write_derived_ingest(ingest_directory, index, stage_record, output_directory)


def _run_fold(params: Params, fold_directory: Path) -> Path:
    """Run the stages in `fold_directory`, log the run, and return the output of evaluate."""
    evaluate_directory = run_stages_until(
        "evaluate", params, fold_directory / "ingest", lambda cache_key: fold_directory
    )
    label = StageRecord(
        stage="fold",
        params={"number": fold_directory.name},
        tags={"mlflow.runName": f"fold {fold_directory.name}"},
    )
    publish_labelled_run(label, evaluate_directory, evaluate_directory / BUNDLE_DIRECTORY)
    return evaluate_directory


def _pool_verdicts(evaluate_directories: list[Path]) -> PartVerdicts:
    """Return the test verdicts of all folds, with group ids that no two folds share.

    The verdicts are by part if evaluate recorded the images' parts.
    """
    predictions: list[dict[str, Any]] = []
    groups = []
    for directory in evaluate_directories:
        lines = (directory / PREDICTIONS_FILE).read_text().splitlines()
        fold_predictions = [json.loads(line) for line in lines]
        group_offset = len(predictions)
        groups += [group_offset + prediction["group"] for prediction in fold_predictions]
        predictions += fold_predictions
    is_defective = np.array([prediction["defective"] for prediction in predictions])
    is_stopped = np.array([prediction["verdict"] != "pass" for prediction in predictions])
    verdicts = PartVerdicts(is_defective, is_stopped, np.array(groups))
    if "part" not in predictions[0]:
        return verdicts
    is_incomplete = {row["part"]: row["part_incomplete"] for row in predictions}
    indices = {part_id: index for index, part_id in enumerate(is_incomplete)}
    part_indices = np.array([indices[row["part"]] for row in predictions])
    return verdicts.merge_images(PartGrouping(part_indices, np.array([*is_incomplete.values()])))


def _format_row(name: str, metrics: dict[str, Any], keys: list[str]) -> list[str]:
    """Return `name`, both error rates, and the metrics `keys`."""
    return [
        name,
        console.format_percent(metrics.get("escape_rate")),
        console.format_percent(metrics.get("false_reject_rate")),
        *(f"{metrics[key]:.3f}" if key in metrics else "undefined" for key in keys),
    ]
