"""Access to the MLflow store: the one that MLFLOW_TRACKING_URI names, or the workspace's."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flawline.tracking import local_store
from flawline.tracking.local_store import EXPERIMENT, find_local_database, get_server_uri
from flawline.utils.errors import FlawlineError

try:
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException
    from requests import ConnectionError as RequestsConnectionError
    from requests import Timeout
except ModuleNotFoundError as error:
    raise FlawlineError(
        "The registry needs MLflow. Install it, or use a bundle directory."
    ) from error

logging.getLogger("mlflow").setLevel(logging.ERROR)
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


@dataclass(frozen=True)
class RetryPolicy:
    """Limits of one HTTP request. With MLflow's defaults, a dead server blocks for four minutes."""

    max_retries: int
    timeout_seconds: int

    def to_environment(self) -> dict[str, str]:
        """Return the environment variables that MLflow reads at each request. It has no API."""
        return {
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": str(self.max_retries),
            "MLFLOW_HTTP_REQUEST_TIMEOUT": str(self.timeout_seconds),
        }


DEFAULT_RETRY_POLICY = RetryPolicy(max_retries=3, timeout_seconds=60)
FAIL_FAST = RetryPolicy(max_retries=1, timeout_seconds=5)


def get_tracking_uri() -> str:
    """Return the URI of the store in use, for both tracking and the registry."""
    database = find_local_database()
    return f"sqlite:///{database.as_posix()}" if database else str(get_server_uri())


def require_store() -> None:
    """Raise FlawlineError if the local store does not exist, so that reading never creates it."""
    if not (database := find_local_database()):
        return
    if not local_store.is_initialized(database):
        raise FlawlineError(
            f"There is no registry in {database}. Go to the workspace and run `flawline run`, "
            "or set MLFLOW_TRACKING_URI to your MLflow server."
        )
    local_store.relocate_artifacts(database)


def _create_client() -> MlflowClient:
    if database := find_local_database():
        if not local_store.is_initialized(database):
            local_store.create_database(database, lambda uri: MlflowClient(uri, uri))
        local_store.relocate_artifacts(database)
    return MlflowClient(get_tracking_uri(), get_tracking_uri())


@contextmanager
def open_client(retry_policy: RetryPolicy = DEFAULT_RETRY_POLICY) -> Iterator[MlflowClient]:
    """Yield a client, creating the local store if needed. Store errors become FlawlineError.

    Limits that are already set in the environment take precedence over `retry_policy`.
    """
    variables = {
        name: value
        for name, value in retry_policy.to_environment().items()
        if name not in os.environ
    }
    os.environ.update(variables)
    try:
        yield _create_client()
    except Exception as error:
        if cause := _find_sqlite_error(error):
            raise local_store.create_database_error(get_tracking_uri(), cause) from None
        if isinstance(error, MlflowException):
            raise FlawlineError(_describe_mlflow_error(error)) from None
        # Matched by module name, because an inference installation may not have boto3.
        if not type(error).__module__.startswith(("boto", "requests")):
            raise
        raise FlawlineError(
            f"MLflow's artifact store: {error}. Check its bucket, AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, here and on the server."
        ) from None
    finally:
        for name in variables:
            os.environ.pop(name, None)


def _find_sqlite_error(error: BaseException | None) -> sqlite3.Error | None:
    """Return the storage failure that SQLAlchemy and MLflow wrapped in `error`, if any."""
    while error and type(error) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
        error = error.__cause__
    return error if isinstance(error, sqlite3.Error) else None


def _describe_mlflow_error(error: MlflowException) -> str:
    if isinstance(error.__context__, RequestsConnectionError | Timeout):
        return (
            f"MLflow at {get_server_uri()} does not respond. "
            "Check MLFLOW_TRACKING_URI and the server."
        )
    if error.get_http_status_code() in (401, 403):
        return (
            f"MLflow at {get_server_uri()} denies access. Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN, and the server's --allowed-hosts."
        )
    return f"MLflow: {error.message[:500]} Check the name, and MLFLOW_TRACKING_URI if you set it."


def check_server() -> None:
    """Raise FlawlineError within seconds if the store is unusable."""
    with open_client(FAIL_FAST) as client:
        get_experiment_id(client)


def get_experiment_id(client: MlflowClient) -> str:
    """Return the id of Flawline's experiment, which is created if missing."""
    if experiment := client.get_experiment_by_name(EXPERIMENT):
        return str(experiment.experiment_id)
    database = find_local_database()
    location = local_store.get_artifact_root(database) if database else None
    # Without this tag, MLflow's UI opens the experiment in its view for language models.
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(EXPERIMENT, location, tags)
