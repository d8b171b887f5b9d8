"""A file for each stage that changes with the inputs that DVC cannot track.

DVC does not follow symlinked subdirectories, and sees neither the installed code, nor the content
behind a param such as `train.start_from`, nor the registry. So a DVC stage that always runs writes
these files, and each pipeline stage depends on the file with its name.
"""

import json
import uuid
from contextlib import suppress
from importlib.metadata import version

from flawline.config.base import Section
from flawline.config.params import Params
from flawline.orchestration.dvc.locks import acquire_lock
from flawline.pipeline.graph import ARTIFACTS, REGISTRATION_FILE, REGISTRY_NONCE_FILE, STAGES, Stage
from flawline.pipeline.identity import compute_stage_identity
from flawline.tracking.registration import Registration
from flawline.utils.locations import write_bytes

_HASH_CACHE_DIRECTORY = ARTIFACTS / ".content_hashes"


def write_fingerprints(params: Params) -> None:
    """Write every stage's fingerprint, and invalidate register if its version no longer exists."""
    for name, stage in STAGES.items():
        with acquire_lock(name):
            write_fingerprint(stage, params.get_section(name))
    if not (REGISTRY_NONCE_FILE.is_file() and _is_registered()):
        write_bytes(REGISTRY_NONCE_FILE, uuid.uuid4().hex.encode())


def write_fingerprint(stage: Stage, params: Section) -> None:
    """Write the identity of `stage` without its `params`, which DVC tracks itself."""
    identity = compute_stage_identity(stage, params, cache_directory=_HASH_CACHE_DIRECTORY)
    values = {
        "flawline": version("flawline"),
        "code": identity.code_hash,
        "sources": identity.external_inputs_hash,
    }
    write_bytes(stage.fingerprint_file, json.dumps(values, indent=2).encode() + b"\n")


def _is_registered() -> bool:
    with suppress(FileNotFoundError, ValueError):  # register replaces a missing or damaged file
        return Registration.read(ARTIFACTS / "register" / REGISTRATION_FILE).is_in_registry()
    return False
