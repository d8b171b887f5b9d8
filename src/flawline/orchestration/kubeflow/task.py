"""What a pod runs: the plan task, which writes each stage's task config, and the stages.

A task config is a stage's identity as JSON. It is the stage task's only parameter, so together
with the input artifacts it determines Kubeflow's cache key.
"""

import json
import os
import tempfile
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from flawline.config.files import merge_configs, validate_config
from flawline.config.params import Params
from flawline.orchestration.kubeflow.ui_outputs import OUTPUT_PORT, write_ui_outputs
from flawline.pipeline.graph import PACKAGE, SPLIT_MANIFEST_FILE, STAGES, Stage
from flawline.pipeline.identity import StageIdentity, compute_stage_identity, hash_external_inputs
from flawline.pipeline.runner import StagePaths, run_stage
from flawline.utils import locations
from flawline.utils.errors import FlawlineError
from flawline.utils.files import compute_fingerprint

STORAGE_VARIABLE = "FLAWLINE_STORAGE"


def encode_argument(values: dict[str, Any]) -> str:
    """Return `values` as a JSON string, since Kubeflow turns a dict's integers into floats.

    It is escaped so that Kubeflow, Argo and Kubernetes find no placeholder in the user's text.
    """
    return json.dumps(values, sort_keys=True).replace("$", r"\u0024").replace("{{", r"{\u007b")


def _parse_argument(text: str, source: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise FlawlineError(f"{source} is not a JSON object ({error}). Correct it.") from None


def write_task_configs(params_json: str, overlay_json: str, output_files: dict[str, Path]) -> None:
    """Validate the params and the servers, and write each stage's task config.

    Args:
        params_json: The run's params.
        overlay_json: The overlay of a sweep's variant, or an empty object.
        output_files: The file for each task config, by stage name.
    """
    from flawline.tracking.local_store import get_server_uri
    from flawline.tracking.store import check_server

    source = "The run's params"
    values = merge_configs(
        _parse_argument(params_json, source), _parse_argument(overlay_json, "The overlay")
    )
    params = validate_config(Params, values, source)
    if not get_server_uri():
        raise FlawlineError(
            "MLFLOW_TRACKING_URI is not set, and a pod has no local registry. "
            "Set mlflow_uri in cluster.yaml."
        )
    check_server()
    if locations.is_s3(storage := os.environ.get(STORAGE_VARIABLE, "")):
        from flawline.utils import s3

        s3.check_bucket(storage)
    code_hash = _hash_installed_code()
    for name, stage in STAGES.items():
        identity = compute_stage_identity(stage, params.get_section(name), code_hash=code_hash)
        locations.write_bytes(output_files[name], encode_argument(asdict(identity)).encode())


def _hash_installed_code() -> str:
    """Return a hash of the package and the libraries' versions, which an image tag does not fix."""
    libraries = {f"{library.name} {library.version}" for library in distributions()}
    return compute_fingerprint(PACKAGE, *sorted(libraries))


def run_task(
    stage: Stage, task_config: str, port_paths: dict[str, Path], executor_input_json: str
) -> None:
    """Run `stage` in a pod, and write its outputs for Kubeflow's UI.

    Args:
        task_config: The stage's task config, from the plan task.
        port_paths: The local path of each input and output artifact, by port name.
        executor_input_json: Kubeflow's description of those artifacts.
    """
    identity = StageIdentity(**_parse_argument(task_config, "--task-config"))
    executor_input = _parse_argument(executor_input_json, "--executor-input")
    if missing_ports := {*stage.inputs, OUTPUT_PORT} - port_paths.keys():
        raise FlawlineError(f"{stage.name} needs --path {min(missing_ports)}=PATH.")
    output_directory = port_paths[OUTPUT_PORT]
    if output_directory.exists() and any(output_directory.iterdir()):
        raise FlawlineError(
            f"{output_directory} is not empty. Set --path {OUTPUT_PORT} to a new directory."
        )
    section_type = type(Params().get_section(stage.name))
    params = validate_config(section_type, identity.params, "--task-config")
    # An output must never be cached under a task config that does not describe it.
    if identity.code_hash != _hash_installed_code():
        raise FlawlineError(
            "The container image has changed since this run began. Submit the run again."
        )
    if identity.external_inputs_hash != hash_external_inputs(params):
        raise FlawlineError(
            f"The files that {stage.name} reads have changed since this run began. "
            "Submit the run again once they are complete."
        )

    # The key is the same for a retry, and differs between the variants of a sweep.
    input_uris = [
        executor_input["inputs"]["artifacts"][name]["artifacts"][0]["uri"] for name in stage.inputs
    ]
    with tempfile.TemporaryDirectory() as temporary_directory:
        storage = os.environ.get(STORAGE_VARIABLE, temporary_directory).rstrip("/")
        paths = StagePaths(
            stage_directories=port_paths | {stage.name: output_directory},
            cache_key=identity.compute_cache_key(*input_uris),
            checkpoint_directory=f"{storage}/checkpoints",
            split_manifest_file=f"{storage}/{SPLIT_MANIFEST_FILE}",
            reports_directory=Path(temporary_directory),
        )
        run_stage(stage, params, paths)
    write_ui_outputs(stage, port_paths, executor_input)
