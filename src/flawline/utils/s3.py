"""S3 access through boto3, which reads credentials and the endpoint from the AWS configuration."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from flawline.utils.errors import FlawlineError
from flawline.utils.files import list_named_files
from flawline.utils.parallel import parallel_map

_MAX_CONCURRENT_TRANSFERS = 16  # transfers are I/O-bound, so this may exceed the core count
_MAX_SINGLE_REQUEST_BYTES = 64 << 20

_CREDENTIALS_REMEDY = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and their permissions."
_REMEDY_BY_ERROR_CODE = {
    "NoSuchBucket": "Create the bucket, or correct its name.",
    "AccessDenied": _CREDENTIALS_REMEDY,
    "ExpiredToken": _CREDENTIALS_REMEDY,
    "InvalidAccessKeyId": _CREDENTIALS_REMEDY,
    "SignatureDoesNotMatch": _CREDENTIALS_REMEDY,
}


class ObjectInfo(NamedTuple):
    """One object of a listing. `size` is in bytes."""

    key: str
    size: int
    etag: str


class _RetryPolicy(NamedTuple):
    connect_timeout_seconds: int
    read_timeout_seconds: int
    max_attempts: int


# A listing comes first and detects an unreachable server within seconds, so that the transfers
# after it can use long timeouts.
_LISTING_POLICY = _RetryPolicy(connect_timeout_seconds=4, read_timeout_seconds=6, max_attempts=2)
_TRANSFER_POLICY = _RetryPolicy(connect_timeout_seconds=20, read_timeout_seconds=60, max_attempts=5)


@functools.cache
def _get_client(policy: _RetryPolicy) -> Any:
    config = Config(
        connect_timeout=policy.connect_timeout_seconds,
        read_timeout=policy.read_timeout_seconds,
        retries={"mode": "standard", "total_max_attempts": policy.max_attempts},
        max_pool_connections=_MAX_CONCURRENT_TRANSFERS,
    )
    return boto3.Session().client("s3", config=config)


@contextmanager
def _translate_errors(uri: str) -> Iterator[None]:
    """Convert the block's boto3 exceptions to a FlawlineError that names `uri` and a remedy."""
    try:
        yield
    except NoCredentialsError:
        raise FlawlineError(f"{uri}: no S3 credentials were found. {_CREDENTIALS_REMEDY}") from None
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "an error")
        remedy = _REMEDY_BY_ERROR_CODE.get(code, "Check the URI and AWS_ENDPOINT_URL.")
        raise FlawlineError(f"{uri}: S3 returned {code}. {remedy}") from None
    except (BotoCoreError, Boto3Error, ValueError) as error:
        raise FlawlineError(
            f"{uri}: {error}. Check the URI, the connection and AWS_ENDPOINT_URL."
        ) from None


def _parse_uri(uri: str) -> tuple[str, str]:
    """Return the bucket of `uri`, and its key without a trailing slash."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key.rstrip("/")


def check_bucket(uri: str) -> None:
    """Raise FlawlineError unless the prefix `uri` can be listed. It may be empty."""
    bucket, key = _parse_uri(uri)
    with _translate_errors(uri):
        _get_client(_LISTING_POLICY).list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)


def list_objects(uri: str) -> dict[str, ObjectInfo]:
    """Return the objects under the prefix `uri` by relative key, without hidden ones.

    If `uri` names a single object, its relative key is "".
    """
    bucket, key = _parse_uri(uri)
    prefix = f"{key}/" if key else ""  # without the slash, `images` would match `images-old`
    with _translate_errors(uri):
        client = _get_client(_LISTING_POLICY)
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        items = [item for page in pages for item in page.get("Contents", [])]
        if not items:
            first_page = client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
            items = [item for item in first_page.get("Contents", []) if item["Key"] == key]
    objects = {}
    for item in items:
        relative_key = item["Key"][len(prefix) :]
        path = PurePosixPath(relative_key)
        if path.is_absolute() or ".." in path.parts:
            raise FlawlineError(f"The key {item['Key']} points outside {uri}. Rename it.")
        is_directory_marker = item["Key"].endswith("/")
        is_hidden = any(part.startswith(".") for part in path.parts)
        if not is_directory_marker and not is_hidden:
            objects[relative_key] = ObjectInfo(item["Key"], item["Size"], item["ETag"])
    return objects


def require_objects(uri: str) -> dict[str, ObjectInfo]:
    """As `list_objects`, but raise FlawlineError if there are none."""
    if not (objects := list_objects(uri)):
        raise FlawlineError(f"No objects exist at {uri}. Check the prefix.")
    return objects


def download_objects(uri: str, output_directory: Path) -> Path:
    """Download the object or the prefix `uri` into `output_directory`, and return its path."""
    bucket, key = _parse_uri(uri)
    destination = output_directory / PurePosixPath(f"/{bucket}/{key}").name

    def download_object(item: tuple[str, ObjectInfo]) -> None:
        relative_key, info = item
        path = destination / relative_key
        path.parent.mkdir(parents=True, exist_ok=True)
        if info.size > _MAX_SINGLE_REQUEST_BYTES:
            client.download_file(bucket, info.key, str(path))
        else:  # download_file costs a second request and a thread pool
            path.write_bytes(client.get_object(Bucket=bucket, Key=info.key)["Body"].read())

    with _translate_errors(uri):
        client = _get_client(_TRANSFER_POLICY)
        list(parallel_map(download_object, require_objects(uri).items(), _MAX_CONCURRENT_TRANSFERS))
    return destination


def upload_missing_files(source: Path, uri: str) -> int:
    """Upload the files of `source` that do not exist under `uri`, and return their count."""
    bucket, key = _parse_uri(uri)
    existing = list_objects(uri)
    missing = [(name, path) for name, path in list_named_files(source) if name not in existing]

    def upload_file(item: tuple[str, Path]) -> None:
        relative_key, path = item
        object_key = f"{key}/{relative_key}".strip("/")
        if path.stat().st_size > _MAX_SINGLE_REQUEST_BYTES:
            client.upload_file(str(path), bucket, object_key)
        else:
            client.put_object(Bucket=bucket, Key=object_key, Body=path.read_bytes())

    with _translate_errors(uri):
        client = _get_client(_TRANSFER_POLICY)
        return len(list(parallel_map(upload_file, missing, _MAX_CONCURRENT_TRANSFERS)))


def read_object(uri: str) -> bytes | None:
    """Return the content of the object `uri`, or None if it does not exist."""
    bucket, key = _parse_uri(uri)
    with _translate_errors(uri):
        client = _get_client(_TRANSFER_POLICY)
        try:
            return client.get_object(Bucket=bucket, Key=key)["Body"].read()
        except client.exceptions.NoSuchKey:
            return None


def write_object(uri: str, content: bytes) -> None:
    """Create or replace the object `uri` with `content`."""
    bucket, key = _parse_uri(uri)
    with _translate_errors(uri):
        _get_client(_TRANSFER_POLICY).put_object(Bucket=bucket, Key=key, Body=content)


def remove_object(uri: str) -> None:
    """Delete the object `uri`, if it exists."""
    bucket, key = _parse_uri(uri)
    with _translate_errors(uri):
        _get_client(_TRANSFER_POLICY).delete_object(Bucket=bucket, Key=key)
