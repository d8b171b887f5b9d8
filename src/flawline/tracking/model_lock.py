"""Mutual exclusion for changes to a model's champion."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from flawline.tracking.local_store import find_local_database, lock_database
from flawline.utils import console

_LEASE_SECONDS = 60.0  # a holder makes only six requests, so an older lock is stale
_POLL_SECONDS = 0.2


def lock_model(client: MlflowClient, name: str) -> AbstractContextManager[None]:
    """Return a blocking lock on the model `name`, for the local store or for a server."""
    database = find_local_database()
    return lock_database(database) if database else _lock_on_server(client, f"{name} (lock)")


@contextmanager
def _lock_on_server(client: MlflowClient, lock_name: str) -> Iterator[None]:
    """The lock is an empty registered model: its unique name is MLflow's only test-and-set."""
    deadlines: dict[int, float] = {}  # on the local clock, by the lock's creation time
    while not _try_create_lock(client, lock_name):
        for lock in client.search_registered_models(f"name = '{lock_name}'"):
            if not deadlines:
                console.stderr.print(f"Waiting up to {_LEASE_SECONDS:.0f} s for another promotion.")
            now = time.monotonic()
            if now > deadlines.setdefault(lock.creation_timestamp, now + _LEASE_SECONDS):
                client.delete_registered_model(lock_name)
        time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        client.delete_registered_model(lock_name)


def _try_create_lock(client: MlflowClient, lock_name: str) -> bool:
    try:
        client.create_registered_model(lock_name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
        return False
    return True
