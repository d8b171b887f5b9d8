"""Non-blocking locks on a workspace and its stages. They end with the holder's process."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from flawline.pipeline.graph import ARTIFACTS
from flawline.utils.errors import FlawlineError


@contextmanager
def acquire_lock(name: str) -> Iterator[None]:
    """Hold the lock `name`, a stage's name or "workspace". Raises FlawlineError if it is taken."""
    ARTIFACTS.mkdir(exist_ok=True)
    path = ARTIFACTS / f".{name}.lock"
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise create_busy_error(f"Another flawline command holds {path}.") from None
    with lock:
        yield


def create_busy_error(cause: str) -> FlawlineError:
    """Return the error for a locked workspace. `cause` is a sentence that names the holder."""
    return FlawlineError(
        f"The workspace is busy, so nothing was changed. {cause} Wait for it to end, or stop it."
    )
