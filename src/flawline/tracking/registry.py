"""Versions and aliases in MLflow's model registry."""

import re
from pathlib import Path

from mlflow import MlflowClient

from flawline.tracking.registration import Registration
from flawline.tracking.store import FAIL_FAST, get_tracking_uri, open_client, require_store
from flawline.utils.errors import FlawlineError

CHALLENGER = "challenger"
CHAMPION = "champion"
GATE_TAG = "gate"
GATE_REASONS_TAG = "gate_reasons"
GATE_LIMITS_TAG = "gate_limits"
GATE_WARNINGS_TAG = "gate_warnings"

_BUNDLE_SUBDIRECTORY = "artifacts/model"  # MLflow keeps the directory's name


def get_aliases(client: MlflowClient, name: str) -> dict[str, int]:
    """Return the version that each alias of the model `name` points to."""
    aliases = client.get_registered_model(name).aliases
    return {alias: int(version) for alias, version in aliases.items()}


def record_gate(registration: Registration, limits: str) -> None:
    """Tag the version with the gate's result and `limits`, as JSON, and update the challenger.

    Only a version that passed its latest gate is the challenger.
    """
    name = registration.name
    version = registration.version
    violations = registration.violations
    tags = {
        GATE_LIMITS_TAG: limits,
        GATE_REASONS_TAG: "; ".join(violations) or "none",
        GATE_TAG: "failed" if violations else "passed",
        # Written last: `promote` evaluates the gate again for a version without this tag.
        GATE_WARNINGS_TAG: "; ".join(registration.warnings) or "none",
    }
    with open_client() as client:
        for key, value in tags.items():
            client.set_model_version_tag(name, str(version), key, value)
        if not violations:
            client.set_registered_model_alias(name, CHALLENGER, str(version))
        elif get_aliases(client, name).get(CHALLENGER) == version:
            client.delete_registered_model_alias(name, CHALLENGER)


def resolve_model_uri(uri: str) -> tuple[str, int]:
    """Return the model's name and the version that the `models:/` name `uri` currently means."""
    if not (match := re.fullmatch(r"models:/([^/@]+)(?:@([^/]+)|/(\d+))/?", uri)):
        raise FlawlineError(f"{uri} names no version. Use models:/NAME@ALIAS or models:/NAME/3.")
    name, alias, version = match.groups()
    if not alias:
        return name, int(version)
    require_store()
    with open_client(FAIL_FAST) as client:
        alias_version = get_aliases(client, name).get(alias)
    if alias_version is None:
        remedies = {
            CHAMPION: "Run `flawline promote`.",
            CHALLENGER: "No version has passed the gate. Name a version by its number.",
        }
        raise FlawlineError(f"{name} has no {alias}. {remedies.get(alias, 'Check the alias.')}")
    return name, alias_version


def download_bundle(uri: str, directory: Path) -> Path:
    """Download the version `uri` into `directory`, and return the path of its bundle directory."""
    from mlflow.artifacts import download_artifacts

    require_store()
    version_uri = "models:/{}/{}".format(*resolve_model_uri(uri))
    with open_client():
        try:
            store_uri = get_tracking_uri()
            download_artifacts(
                version_uri, dst_path=str(directory), tracking_uri=store_uri, registry_uri=store_uri
            )
        except OSError as error:
            raise FlawlineError(f"The files of {uri} cannot be fetched: {error}") from error
    if not (directory / _BUNDLE_SUBDIRECTORY).is_dir():
        raise FlawlineError(f"{uri} is not a Flawline model. Check its name.")
    return directory / _BUNDLE_SUBDIRECTORY
