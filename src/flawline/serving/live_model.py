"""The served model, which is reloaded when its alias in the registry moves."""

import sys
import threading
import time
from functools import partial

from flawline.api import Inspector
from flawline.inference.session import Device
from flawline.tracking.model_source import is_registered

_POLL_INTERVAL_SECONDS = 3


class LiveModel:
    """Holds the current inspector of a bundle or of a `models:/` name.

    Attributes:
        inspector: A request reads it once, so that a reload does not interrupt the request.
        last_error: Why the latest refresh failed, or None if it succeeded.
    """

    def __init__(self, model: str, threads: int, device: Device = "cpu") -> None:
        """Load `model`. The arguments are those of `Inspector.load`."""
        self._model = model
        self._load_inspector = partial(Inspector.load, model, threads, device)
        self.inspector = self._load_inspector()
        self.last_error: str | None = None

    def start_polling(self) -> None:
        """Refresh the model periodically on a daemon thread, if it is named by an alias."""
        if is_registered(self._model) and "@" in self._model:
            threading.Thread(target=self._poll_alias, daemon=True).start()

    def _poll_alias(self) -> None:
        while True:
            time.sleep(_POLL_INTERVAL_SECONDS)
            self.refresh_model()

    def refresh_model(self) -> None:
        """Load the version that the alias names, if it changed. A failure sets `last_error`."""
        # Imported here, since serving a bundle directory does not need MLflow.
        from flawline.tracking.registry import resolve_model_uri

        try:
            _, version = resolve_model_uri(self._model)
            if version != self.inspector.version:
                self.inspector = self._load_inspector()
                print(f"Now serving version {self.inspector.version}.", file=sys.stderr)
            self.last_error = None
        except Exception as error:  # after any failure, inspection continues with the loaded model
            if not self.last_error:
                print(f"Keeping version {self.inspector.version}: {error}", file=sys.stderr)
            self.last_error = str(error)
