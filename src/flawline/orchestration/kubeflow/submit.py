"""Submitting a run to Kubeflow, and waiting for it."""

import re
import time
from contextlib import ExitStack
from datetime import datetime

from flawline.config.cluster import Cluster
from flawline.config.files import merge_configs
from flawline.config.params import Params
from flawline.data.ingest.source import check_source
from flawline.orchestration.kubeflow.api import KubeflowClient
from flawline.orchestration.kubeflow.pipelines import build_pipeline, compile_to_yaml
from flawline.orchestration.kubeflow.uploads import (
    check_local_files,
    find_local_files,
    open_data_revision,
    upload_local_files,
    upload_split_manifest,
)
from flawline.orchestration.variants import Variants
from flawline.pipeline.graph import ARTIFACTS, SPLIT_MANIFEST_FILE, STAGES
from flawline.utils import console, s3
from flawline.utils.errors import FlawlineError
from flawline.utils.provenance import get_git_commit, get_kubeflow_run_url

_INITIAL_POLL_SECONDS = 1.0
_MAX_POLL_SECONDS = 15.0
_POLL_BACKOFF_FACTOR = 1.2
_OUTAGE_TIMEOUT_SECONDS = 300  # polling ends if every request fails for this long
_TERMINAL_STATES = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")
# The API also lists Kubeflow's driver pods, which do not match.
_TASK_NAME_PATTERN = re.compile(rf"(plan|pick|{'|'.join(STAGES)})(-\d+| \S+)?")


def submit_pipeline(
    params: Params,
    cluster: Cluster,
    variants: Variants | None,
    *,
    name: str | None,
    data_revision: str | None,
    schedule: str | None,
    wait: bool,
) -> bool:
    """Upload the local files that the params name, and start or schedule a training or a sweep.

    The keyword arguments are the options of `flawline submit`. Returns False only if `wait` is set
    and the run does not succeed.
    """
    cron = _convert_to_kubeflow_cron(schedule) if schedule else None
    if cron and wait:
        raise FlawlineError(
            "--wait cannot be combined with --schedule, since a recurring run never ends. "
            "Omit one of them."
        )
    if not cluster.storage or not cluster.mlflow_uri:
        missing_key = "mlflow_uri" if cluster.storage else "storage"
        raise FlawlineError(f"A run on a cluster needs {missing_key}. Set it in cluster.yaml.")
    client = KubeflowClient(cluster)
    values = params.model_dump(by_alias=True)
    variants = variants or {}

    with ExitStack() as stack:
        if data_revision:
            data_copy = stack.enter_context(open_data_revision(params.ingest.data, data_revision))
            values = merge_configs(values, {"ingest": {"data": str(data_copy)}})
        overlays = [values, *variants.values()]
        for overlay in overlays:
            check_local_files(overlay)
        is_data_local = ("ingest", "data") in find_local_files(values)
        if is_data_local:
            check_source(values["ingest"]["data"], ARTIFACTS)
        if any(map(find_local_files, overlays)) or SPLIT_MANIFEST_FILE.exists():
            s3.check_bucket(cluster.storage)
        experiment_id = client.get_or_create_experiment()  # fails before a long upload
        if SPLIT_MANIFEST_FILE.exists():
            upload_split_manifest(cluster.storage)
        params = Params.model_validate(upload_local_files(values, cluster.storage))
        variants = {
            variant_name: upload_local_files(overlay, cluster.storage)
            for variant_name, overlay in variants.items()
        }

    pipeline_yaml = compile_to_yaml(build_pipeline(params, cluster, variants, get_git_commit()))
    name = name or f"{params.register_.name} {datetime.now():%Y-%m-%d %H:%M}"
    if cron:
        recurring_run_id = client.schedule_runs(name, experiment_id, pipeline_yaml, cron)
        console.stdout.print(f"Scheduled: {client.host}/#/recurringrun/details/{recurring_run_id}")
        if is_data_local:
            console.stdout.print(
                "Every run uses the data as it was uploaded now. "
                "To include later images, set ingest.data to an s3:// prefix."
            )
        return True
    run_id = client.start_run(name, experiment_id, pipeline_yaml)
    console.stdout.print(f"Started: {get_kubeflow_run_url(client.host, run_id)}")
    return _wait_for_run(client, run_id) if wait else True


def _convert_to_kubeflow_cron(schedule: str) -> str:
    """Prepend the seconds field. Without it, Kubeflow would read "0 2 * * *" as hourly."""
    fields = schedule.split()
    if len(fields) != 5 or not all(re.fullmatch(r"[\w*/,?-]+", field) for field in fields):
        raise FlawlineError(
            f"--schedule {schedule}: expected cron's five fields, "
            "such as '0 2 * * *' for 02:00 daily."
        )
    return " ".join(["0", *fields])


def _wait_for_run(client: KubeflowClient, run_id: str) -> bool:
    """Print each task's state changes until the run ends. Returns whether it succeeded."""
    printed_states: dict[str, str] = {}
    poll_seconds = _INITIAL_POLL_SECONDS
    last_response_time = time.monotonic()
    while True:
        time.sleep(poll_seconds)
        poll_seconds = min(_POLL_BACKOFF_FACTOR * poll_seconds, _MAX_POLL_SECONDS)
        try:
            run = client.get_run(run_id)
        except FlawlineError as error:
            if time.monotonic() - last_response_time > _OUTAGE_TIMEOUT_SECONDS:
                raise FlawlineError(f"{error} The run may still be in progress.") from None
            continue
        last_response_time = time.monotonic()
        tasks = (run.run_details and run.run_details.task_details) or []
        states = {
            task.display_name: task.state
            for task in tasks
            if _TASK_NAME_PATTERN.fullmatch(task.display_name)
        }
        for task_name, state in states.items():
            if state and printed_states.get(task_name) != state:
                console.stdout.print(f"{datetime.now():%H:%M:%S}  {task_name:<12} {state.lower()}")
        printed_states |= states
        if run.state in _TERMINAL_STATES:
            reason = f": {run.error.message}" if run.error else "."
            console.stdout.print(f"The run has ended as {run.state.lower()}{reason}")
            return run.state == "SUCCEEDED"
