"""What determines a stage's output. Every orchestrator derives its cache key from it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from flawline.config.base import Section
from flawline.config.params import IngestParams
from flawline.config.train import TrainParams
from flawline.data.ingest.source import check_source
from flawline.pipeline.graph import ARTIFACTS, Stage
from flawline.tracking import local_store
from flawline.utils import locations
from flawline.utils.errors import FlawlineError
from flawline.utils.files import compute_fingerprint

_CACHE_KEY_LENGTH = 16


@dataclass(frozen=True)
class StageIdentity:
    """Everything that a stage's output depends on, apart from the outputs of upstream stages.

    Attributes:
        params: The stage's section of the params.
        code_hash: The hash of the code that runs the stage.
        external_inputs_hash: The result of `hash_external_inputs`.
    """

    params: dict[str, Any]
    code_hash: str
    external_inputs_hash: str

    def compute_cache_key(self, *input_keys: str) -> str:
        """Return a short hash of the identity and `input_keys`, one for each upstream output."""
        return compute_fingerprint(json.dumps(asdict(self)), *input_keys)[:_CACHE_KEY_LENGTH]


def compute_stage_identity(
    stage: Stage,
    params: Section,
    *,
    code_hash: str | None = None,
    cache_directory: Path | None = None,
) -> StageIdentity:
    """Return the identity of `stage` with its section `params`.

    Args:
        code_hash: Replaces the hash of `stage.code_dependencies`, such as by that of an image.
        cache_directory: Where the hashes of unchanged external files are cached, if anywhere.
    """
    return StageIdentity(
        params=params.model_dump(),
        code_hash=code_hash or compute_fingerprint(*stage.code_dependencies),
        external_inputs_hash=hash_external_inputs(params, cache_directory),
    )


def hash_external_inputs(params: Section, cache_directory: Path | None = None) -> str:
    """Return the content hash of the data or weights that `params` names, or "" if it names none.

    That content can change while the params stay the same. Raises FlawlineError if it is missing.
    """
    if isinstance(params, IngestParams):
        check_source(params.data, ARTIFACTS)
        return locations.compute_content_hash(params.data, cache_directory)
    if isinstance(params, TrainParams) and params.start_from:
        return _hash_bundle(params.start_from)
    if isinstance(params, TrainParams) and (weights_file := params.weights_file):
        if not locations.is_s3(weights_file) and not Path(weights_file).is_file():
            raise FlawlineError(
                f"train.backbone_weights: {weights_file} is not a file. "
                "Set it to the path of the backbone's weights, to pretrained, or to random."
            )
        return locations.compute_content_hash(weights_file, cache_directory)
    return ""


def _hash_bundle(model: str) -> str:
    from flawline.tracking import model_source  # loads OpenCV

    database = local_store.find_local_database()
    if model_source.is_registered(model) and database and not local_store.is_initialized(database):
        raise FlawlineError(
            f"train.start_from is {model}, but there is no registry in {database}. Copy mlflow.db "
            "and mlruns/ from the workspace that has that model, set MLFLOW_TRACKING_URI, or set "
            "train.start_from to a bundle directory or null."
        )
    with model_source.open_bundle(model) as bundle_directory:
        return compute_fingerprint(bundle_directory)
