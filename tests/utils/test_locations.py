"""Locations on the local disk and on a real S3 server."""

import sys

import pytest
from support import servers

from flawline import FlawlineError
from flawline.utils import locations
from flawline.utils.parallel import parallel_map


@pytest.fixture(params=["local", "s3"])
def file_location(request, tmp_path):
    """The location of a file that does not exist yet."""
    if request.param == "local":
        return tmp_path / "new/file.bin"
    request.getfixturevalue("s3_environment")
    return "s3://plant/new/file.bin"


def test_file_can_be_written_read_and_removed(file_location):
    assert locations.read_bytes(file_location) is None
    locations.write_bytes(file_location, b"content")
    assert locations.read_bytes(file_location) == b"content"
    locations.remove_file(file_location)
    assert locations.read_bytes(file_location) is None


def test_s3_location_without_boto3_names_the_package(monkeypatch):
    monkeypatch.delitem(sys.modules, "flawline.utils.s3", raising=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(FlawlineError, match="needs boto3"):
        locations.read_bytes("s3://plant/file.bin")


@pytest.mark.usefixtures("s3_environment")
def test_paginated_prefix_is_copied_and_hashed_without_sibling_or_hidden_keys(s3):
    names = {f"part {index}+é.txt" for index in range(1005)}
    objects = {f"many/{name}": f"many/{name}".encode() for name in names}
    objects |= {"many-old/a": b"sibling", "many/.DS_Store": b"hidden", "many/empty/": b""}
    list(parallel_map(lambda item: s3.put_object(*item), objects.items(), thread_count=8))
    with locations.open_local_copy("s3://plant/many") as directory:
        assert {path.name for path in directory.iterdir()} == names
        assert (directory / "part 1004+é.txt").read_text() == "many/part 1004+é.txt"

    original_hash = locations.compute_content_hash("s3://plant/many/")
    assert locations.compute_content_hash("s3://plant/many") == original_hash
    s3.put_object("many/part 999+é.txt", "many/part 999+é.TXT".encode())  # of the same size
    assert locations.compute_content_hash("s3://plant/many") != original_hash


@pytest.mark.usefixtures("s3_environment")
@pytest.mark.parametrize(
    ("uri", "env", "message"),
    [
        ("s3://plant/a", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch. Check AWS"),
        ("s3://plant/a", {"AWS_ACCESS_KEY_ID": "wrong"}, "InvalidAccessKeyId. Check AWS"),
        ("s3://missing/a", {}, "NoSuchBucket. Create the bucket"),
        ("s3://plant/nothing", {}, "No objects exist at s3://plant/nothing"),
        (
            "s3://plant/a",
            {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{servers.find_free_port()}"},
            "Could not connect",
        ),
    ],
)
def test_s3_error_names_the_cause(monkeypatch, uri, env, message):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(FlawlineError, match=message):
        locations.compute_content_hash(uri)
