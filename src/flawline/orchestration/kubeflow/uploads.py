"""Uploading the local files that the params name to S3, where pods can read them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flawline.config.files import merge_configs
from flawline.data.split_manifest import SplitManifest
from flawline.pipeline.graph import SPLIT_MANIFEST_FILE
from flawline.utils import console, locations, s3
from flawline.utils.errors import FlawlineError

_PATH_PARAMS = (("ingest", "data"), ("train", "backbone_weights"), ("train", "start_from"))
_WEIGHTS_KEYWORDS = ("pretrained", "random")
_REMOTE_PREFIXES = ("s3://", "models:/")


def find_local_files(values: dict[str, Any]) -> dict[tuple[str, str], Path]:
    """Return the local paths in `values`, the params or an overlay, by section and key."""
    paths = {}
    for section, key in _PATH_PARAMS:
        value = values.get(section, {}).get(key)
        if value and value not in _WEIGHTS_KEYWORDS and not value.startswith(_REMOTE_PREFIXES):
            paths[section, key] = Path(value)
    return paths


def check_local_files(values: dict[str, Any]) -> None:
    """Raise FlawlineError if a local path in `values` does not exist."""
    for (section, key), path in find_local_files(values).items():
        if not path.exists():
            raise FlawlineError(
                f"{section}.{key}: {path} does not exist, so it cannot be uploaded. Check the path."
            )


def upload_local_files(values: dict[str, Any], storage: str) -> dict[str, Any]:
    """Upload the local paths in `values` under `storage`, and return `values` with their URIs.

    A URI contains the content's hash, so the same content is uploaded only once.
    """
    for (section, key), path in find_local_files(values).items():
        uri = f"{storage.rstrip('/')}/uploads/{locations.compute_content_hash(path)[:32]}"
        if path.is_file():
            uri += f"/{path.name}"  # readers select the format by the suffix
        file_count = s3.upload_missing_files(path, uri)
        console.stdout.print(f"{section}.{key} is at {uri} ({file_count} files uploaded).")
        values = merge_configs(values, {section: {key: uri}})
    return values


def upload_split_manifest(storage: str) -> None:
    """Merge the workspace's split manifest into that in `storage`, whose assignments prevail."""
    uri = f"{storage.rstrip('/')}/{SPLIT_MANIFEST_FILE}"
    local_manifest = SplitManifest.read_or_create(SPLIT_MANIFEST_FILE)
    remote_manifest = SplitManifest.read_or_create(uri)
    for key, local_splits in local_manifest.assignments.items():
        merged_splits = local_splits | remote_manifest.assignments.get(key, {})
        remote_manifest.assignments[key] = merged_splits
        conflict_count = sum(
            merged_splits[digest] != split for digest, split in local_splits.items()
        )
        if conflict_count:
            console.stdout.print(
                f"{uri} assigns {conflict_count} images to other splits than this workspace does."
            )
    remote_manifest.write_sorted(uri)


@contextmanager
def open_data_revision(data: str, revision: str) -> Iterator[Path]:
    """Yield a temporary copy of `data`, which DVC or git tracks here, as of a git `revision`."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    if locations.is_s3(data) or Path(data).is_absolute():
        raise FlawlineError(
            f"--data-revision: {data} is not in the workspace, so DVC has no revisions of it. "
            "Move it there and run `dvc add`."
        )
    with tempfile.TemporaryDirectory() as temporary_directory:
        copy = Path(temporary_directory, Path(data).name)
        try:
            DVCFileSystem(".", rev=revision).get(Path(data).as_posix(), str(copy), recursive=True)
        except (DvcException, OSError) as error:
            raise FlawlineError(
                f"--data-revision: DVC cannot fetch {data} at {revision} ({error}). "
                "Check that it was added and committed at that revision, and pushed."
            ) from None
        yield copy
