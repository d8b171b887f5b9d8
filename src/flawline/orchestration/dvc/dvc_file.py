"""Generating `dvc.yaml` from the stage graph, and migrating that of an earlier release."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from flawline.pipeline.graph import (
    ARTIFACTS,
    FINGERPRINT_STAGE,
    METRICS_FILE,
    REGISTRY_NONCE_FILE,
    REPORT_FILE,
    REPORTS,
    SPLIT_MANIFEST_FILE,
    STAGES,
    Stage,
)
from flawline.utils import console
from flawline.utils.locations import write_bytes

DVC_FILE = Path("dvc.yaml")

# By title: the CSV file under artifacts/, its x column and its y columns.
_PLOTS = {
    "Validation": ("train/curves.csv", "epoch", ["val_map50", "val_map50_95"]),
    "Loss": ("train/curves.csv", "epoch", ["class_loss", "box_loss"]),
    "Anchors": ("anchors/mean_iou.csv", "k", ["mean_iou"]),
    "Precision and recall": ("evaluate/precision_recall.csv", "recall", ["precision"]),
}


def format_dvc_file() -> str:
    """Return the text of a new workspace's `dvc.yaml`."""
    plots = [
        {title: {"x": x_column, "y": {(ARTIFACTS / file).as_posix(): y_columns}}}
        for title, (file, x_column, y_columns) in _PLOTS.items()
    ]
    stages = {name: _build_stage_definition(stage) for name, stage in STAGES.items()}
    _add_fingerprints(stages)
    return _dump_yaml({"stages": stages, "plots": plots})


def migrate_dvc_file() -> None:
    """Add the fingerprint stage to the `dvc.yaml` of an earlier release. User edits are kept."""
    try:
        document = YAML().load(DVC_FILE)
        stages = document["stages"]
        if FINGERPRINT_STAGE in stages or not _find_pipeline_stages(stages):
            return
    except (FileNotFoundError, YAMLError, KeyError, TypeError, AttributeError):
        return  # DVC reports a missing or malformed file
    _add_fingerprints(stages)
    write_bytes(DVC_FILE.resolve(), _dump_yaml(document).encode())
    console.stdout.print(
        f"Added the stage {FINGERPRINT_STAGE} to {DVC_FILE}. From now on, DVC also tracks "
        "Flawline's code and the files behind the params, so every stage runs once more."
    )


def _find_pipeline_stages(stages: dict[str, Any]) -> list[str]:
    """Return the names in `stages` that run a Flawline stage on the default params file."""
    commands = {name: str(stages.get(name, {}).get("cmd")) for name in STAGES}
    return [
        name
        for name, command in commands.items()
        if f"flawline {name}" in command and "--params" not in command
    ]


def _add_fingerprints(stages: dict[str, Any]) -> None:
    """Add the fingerprint stage to `stages`, and its files to the pipeline stages' `deps`."""
    for name in _find_pipeline_stages(stages):
        paths = [STAGES[name].fingerprint_file]
        if name == "register":
            paths.append(REGISTRY_NONCE_FILE)
        deps = stages[name].setdefault("deps", [])
        deps += [path.as_posix() for path in paths if path.as_posix() not in deps]
    stages[FINGERPRINT_STAGE] = {
        "desc": "Hash the code and the files that DVC cannot track.",
        "cmd": f"flawline {FINGERPRINT_STAGE}",
        "always_changed": True,
        "outs": [{(ARTIFACTS / FINGERPRINT_STAGE).as_posix(): {"persist": True}}],
    }


def _dump_yaml(document: dict[str, Any]) -> str:
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _build_stage_definition(stage: Stage) -> dict[str, Any]:
    deps = [(ARTIFACTS / name).as_posix() for name in stage.inputs] or ["${ingest.data}"]
    output_directory = (ARTIFACTS / stage.name).as_posix()
    definition: dict[str, Any] = {
        "desc": stage.summary,
        "cmd": f"flawline {stage.name}",
        "deps": deps,
        "params": [stage.name],
        "outs": [output_directory],
    }
    if (
        stage.uses_split_manifest
    ):  # git tracks it, and DVC must not delete it before the stage reads it
        definition["outs"].append({str(SPLIT_MANIFEST_FILE): {"cache": False, "persist": True}})
    if stage.writes_reports:
        definition["outs"].append((REPORTS / REPORT_FILE).as_posix())
        definition["metrics"] = [{(REPORTS / METRICS_FILE).as_posix(): {"cache": False}}]
    if stage.name == "register":
        # `persist` excludes it from DVC's run cache, which would restore the file but no alias.
        definition["outs"] = [{output_directory: {"persist": True}}]
    return definition
