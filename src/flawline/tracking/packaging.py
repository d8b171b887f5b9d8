"""A bundle as an MLflow model version: with its code, signature, example, card and lineage."""

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
from mlflow import MlflowClient, pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array, Object, Property
from pandas import DataFrame

from flawline.imaging.draw import encode_jpeg
from flawline.inference.bundle import Manifest, compute_model_id
from flawline.structures.records import StageRecord
from flawline.tracking.model_card import format_model_card
from flawline.tracking.store import open_client
from flawline.utils.files import compute_fingerprint

_BUNDLE_TAG = "bundle_hash"
_LINEAGE_TAGS = ("data_hash", "mlflow.source.git.commit")
_REQUIREMENTS = ("mlflow", "numpy", "onnxruntime", "opencv-python-headless", "pillow", "simplejpeg")

_DEFECT_TYPE = Object(
    [
        Property("label", DataType.string),
        Property("score", DataType.double),
        Property("box", Array(DataType.double)),
        Property("polygon", Array(Array(DataType.double))),
        Property("length_mm", DataType.double, required=False),
        Property("width_mm", DataType.double, required=False),
        Property("area_mm2", DataType.double, required=False),
    ]
)
_SIGNATURE = ModelSignature(
    Schema([ColSpec("binary", "image")]),
    Schema(
        [
            ColSpec("string", "verdict"),
            ColSpec(Array(_DEFECT_TYPE), "defects"),
            ColSpec("string", "error", required=False),
            ColSpec("string", "model"),
            ColSpec("double", "score", required=False),
        ]
    ),
)


def register_bundle(
    bundle_directory: Path, records: dict[str, StageRecord], name: str, run_id: str
) -> int:
    """Return the version of the model `name` that has this bundle, creating it if there is none."""
    bundle_hash = compute_fingerprint(bundle_directory)
    with open_client() as client:
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        query = f"name = '{name}' AND tags.{_BUNDLE_TAG} = '{bundle_hash}'"
        if existing_versions := client.search_model_versions(query):
            return int(existing_versions[0].version)
        run_tags = client.get_run(run_id).data.tags
        lineage = {
            key.rpartition(".")[2]: run_tags[key] for key in _LINEAGE_TAGS if key in run_tags
        }
        lineage["model_id"] = compute_model_id(bundle_directory)
        card = format_model_card(
            Manifest.read(bundle_directory), records, lineage | {"run_id": run_id}
        )
        source = _upload_model(client, bundle_directory, card, run_id)
        tags = {_BUNDLE_TAG: bundle_hash, **lineage}
        model_version = client.create_model_version(name, source, run_id, tags, description=card)
        return int(model_version.version)


def _upload_model(client: MlflowClient, bundle_directory: Path, card: str, run_id: str) -> str:
    """Log the bundle as an MLflow pyfunc model among the run's artifacts, and return its URI."""
    package = Path(__file__).parents[1]
    # A blank image documents the input format without disclosing a training image.
    example = DataFrame({"image": [encode_jpeg(np.zeros((8, 8), np.uint8))]})
    # MLflow warns that it cannot infer the signature from type hints.
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        warnings.catch_warnings(action="ignore"),
    ):
        model_directory = Path(temporary_directory, "model")
        pyfunc.save_model(
            str(model_directory),
            python_model=str(package / "mlflow_model.py"),
            artifacts={"bundle": str(bundle_directory)},
            code_paths=[str(package)],
            pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
            signature=_SIGNATURE,
            input_example=example,
        )
        (model_directory / "MODEL_CARD.md").write_text(card, encoding="utf-8")
        client.log_artifacts(run_id, str(model_directory), "model")
    return f"{client.get_run(run_id).info.artifact_uri}/model"
