"""The provenance of a run: its git commit and, on a cluster, its Kubeflow run."""

import os
import subprocess

COMMIT_VARIABLE = "FLAWLINE_GIT_COMMIT"
KUBEFLOW_HOST_VARIABLE = "FLAWLINE_KUBEFLOW_HOST"
KUBEFLOW_RUN_VARIABLE = "FLAWLINE_KUBEFLOW_RUN"


def get_git_commit() -> str | None:
    """Return FLAWLINE_GIT_COMMIT if set, else the working directory's HEAD, else None."""
    if commit := os.environ.get(COMMIT_VARIABLE):
        return commit
    try:
        output = subprocess.check_output(["git", "rev-parse", "HEAD"], stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
    return output.decode().strip()


def get_kubeflow_run_url(host: str, run_id: str) -> str:
    """Return the URL of the run `run_id` in the Kubeflow UI at `host`."""
    return f"{host.rstrip('/')}/#/runs/details/{run_id}"


def get_provenance_tags() -> dict[str, str]:
    """Return the MLflow tags that record provenance, without those whose value is unknown."""
    run_id = os.environ.get(KUBEFLOW_RUN_VARIABLE)
    host = os.environ.get(KUBEFLOW_HOST_VARIABLE)
    url = get_kubeflow_run_url(host, run_id) if run_id and host else None
    tags = {
        "mlflow.source.git.commit": get_git_commit(),
        "kubeflow.run_id": run_id,
        "kubeflow.run_url": url,
        "mlflow.note.content": f"Made by [this Kubeflow run](<{url}>)." if url else None,
    }
    return {name: value for name, value in tags.items() if value}
