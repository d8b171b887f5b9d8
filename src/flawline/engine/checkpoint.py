"""The checkpoint file, from which an interrupted training resumes after its last complete epoch."""

import hashlib
import io
import time
from dataclasses import dataclass, field
from typing import Any

import torch

from flawline.utils import console, locations
from flawline.utils.errors import FlawlineError

# Of the training time. On a GPU, an epoch can be shorter than the upload of its checkpoint.
_MAX_UPLOAD_TIME_FRACTION = 0.1
_CHECKSUM_LENGTH = 32  # bytes: the SHA-256 of the payload, appended to it


@dataclass
class Checkpoint:
    """A checkpoint file, local or in S3.

    Attributes:
        location: Its path or URI.
        fingerprint: The hash of the params, the inputs and the code. A file with another one is
            ignored, so the format needs no version.
    """

    location: locations.Location
    fingerprint: str
    _next_upload_time: float = field(default=0.0, init=False)

    def load_state(self) -> dict[str, Any] | None:
        """Return the saved state, or None if it is missing, corrupt or from another run."""
        content = locations.read_bytes(self.location)
        if content is None:
            return None
        payload, checksum = content[:-_CHECKSUM_LENGTH], content[-_CHECKSUM_LENGTH:]
        if hashlib.sha256(payload).digest() != checksum:  # torch.load verifies no checksum
            console.stderr.print(
                f"The checkpoint {self.location} fails its checksum. Training restarts at epoch 1."
            )
            return None
        saved = torch.load(io.BytesIO(payload), map_location="cpu", weights_only=True)
        return saved["state"] if saved["fingerprint"] == self.fingerprint else None

    def save_state(self, state: dict[str, Any]) -> None:
        """Write `state`, which may hold only tensors and built-in types.

        Uploads to S3 are rate-limited, so a call may be skipped. A failed write prints a warning.
        """
        start_time = time.monotonic()
        if start_time < self._next_upload_time:
            return
        buffer = io.BytesIO()
        torch.save({"fingerprint": self.fingerprint, "state": state}, buffer)
        buffer.write(hashlib.sha256(buffer.getvalue()).digest())
        try:
            locations.write_bytes(self.location, buffer.getvalue())
        except FlawlineError as error:
            console.stderr.print(f"Training continues without this checkpoint. {error}")
        if locations.is_s3(self.location):
            duration = time.monotonic() - start_time
            self._next_upload_time = start_time + duration / _MAX_UPLOAD_TIME_FRACTION
