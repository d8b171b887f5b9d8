"""Moving the alias `champion`, with an audit record of the user, the time and the reason."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from mlflow import MlflowClient
from pydantic import Field

from flawline.tracking.model_lock import lock_model
from flawline.tracking.registry import CHAMPION, get_aliases
from flawline.tracking.store import open_client
from flawline.utils.errors import FlawlineError
from flawline.utils.versioned import VersionedModel

_TAG_PREFIX = "promotion."

_Action = Literal["promote", "rollback"]


class PromotionEvent(VersionedModel):
    """A change of the champion, stored as a numbered tag on the model and on `version`.

    Attributes:
        version: The champion after the change.
        previous: The champion before it, if there was one.
        timestamp: The time in UTC, in ISO 8601.
        forced: Whether --force overrode the gate or the comparison.
        comparison: The metrics of both versions, as text.
    """

    action: _Action
    version: int
    previous: int | None
    user: str = Field(alias="who")
    timestamp: str = Field(alias="when")
    reason: str = Field(alias="why")
    forced: bool = False
    comparison: str = ""


def set_champion(
    name: str,
    version: int,
    previous: int | None,
    *,
    reason: str,
    forced: bool = False,
    comparison: str = "",
) -> None:
    """Make `version` the champion of `name`. The other arguments are `PromotionEvent`'s fields.

    Raises FlawlineError if `previous`, which `version` was compared with, is no longer champion.
    """
    with open_client() as client, _lock_champion(client, name, previous):
        _move_champion(client, name, "promote", version, previous, reason, forced, comparison)


def roll_back_champion(name: str, reason: str) -> tuple[int, int]:
    """Undo the latest promotion still in effect. Returns the replaced and the restored version."""
    with open_client() as client:
        champion = get_aliases(client, name).get(CHAMPION)
        with _lock_champion(client, name, champion):
            earlier_champion = _find_earlier_champion(name, _read_history(client, name), champion)
            if champion is None or earlier_champion is None:
                raise FlawlineError(
                    f"{name} has no earlier champion. Use `flawline promote VERSION`."
                )
            _move_champion(client, name, "rollback", earlier_champion, champion, reason)
    return champion, earlier_champion


@contextmanager
def _lock_champion(client: MlflowClient, name: str, expected: int | None) -> Iterator[None]:
    """Hold the model's lock, provided that its champion is still version `expected`."""
    with lock_model(client, name):
        if (champion := get_aliases(client, name).get(CHAMPION)) != expected:
            raise FlawlineError(
                f"Another command has just made version {champion} the champion of {name}, so "
                "this one changed nothing. Run it again if it still applies."
            )
        yield


def _find_earlier_champion(
    name: str, history: list[PromotionEvent], champion: int | None
) -> int | None:
    """Return the version that the latest promotion not yet rolled back replaced."""
    rollback_count = 0
    for event in reversed(history):
        if event.previous == champion:  # recorded, but interrupted before the alias moved
            continue
        if event.version != champion:
            raise FlawlineError(
                f"The champion of {name} was last moved outside Flawline, so there is no promotion "
                "to undo. Use `flawline promote VERSION`."
            )
        if event.action == "promote" and not rollback_count:
            return event.previous
        rollback_count += 1 if event.action == "rollback" else -1
        champion = event.previous
    return None


def _read_history(client: MlflowClient, name: str) -> list[PromotionEvent]:
    tags = client.get_registered_model(name).tags
    return [
        PromotionEvent.parse_json(tags[key], key)
        for key in sorted(tags)
        if key.startswith(_TAG_PREFIX)
    ]


def _move_champion(
    client: MlflowClient,
    name: str,
    action: _Action,
    version: int,
    previous: int | None,
    reason: str,
    forced: bool = False,
    comparison: str = "",
) -> None:
    """Record a `PromotionEvent` and move the alias. The caller holds the model's lock."""
    event = PromotionEvent(
        action=action,
        version=version,
        previous=previous,
        user=_get_user_name(),
        timestamp=datetime.now(UTC).isoformat(timespec="seconds"),
        reason=reason,
        forced=forced,
        comparison=comparison,
    )
    key = f"{_TAG_PREFIX}{len(_read_history(client, name)) + 1:05}"
    value = event.model_dump_json()
    # The tags are written first, so that no version is ever deployed without an audit record.
    client.set_model_version_tag(name, str(version), key, value)
    client.set_registered_model_tag(name, key, value)
    client.set_registered_model_alias(name, CHAMPION, str(version))


def _get_user_name() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have a uid without a name
        return f"uid {os.getuid()}"
