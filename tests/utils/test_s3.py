"""Tests against a real S3 server."""

import pytest

from flawline.utils.s3 import download_objects, list_objects, upload_missing_files

pytestmark = pytest.mark.usefixtures("s3_environment")


def test_upload_skips_existing_objects_and_download_restores_the_tree(s3, tmp_path):
    source = tmp_path / "source"
    (source / "nested").mkdir(parents=True)
    (source / "a.txt").write_text("local")
    (source / "nested/b.txt").write_text("local")
    s3.put_object("upload/a.txt", b"remote")
    assert upload_missing_files(source, "s3://plant/upload") == 1
    assert set(list_objects("s3://plant/upload")) == {"a.txt", "nested/b.txt"}
    destination = download_objects("s3://plant/upload", tmp_path)
    assert (destination / "a.txt").read_text() == "remote"
    assert (destination / "nested/b.txt").read_text() == "local"
