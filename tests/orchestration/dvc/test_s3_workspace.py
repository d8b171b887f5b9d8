"""Workspaces whose data or DVC remote is on a real S3 server."""

import re

import pytest
from support.commands import run_command

from flawline.utils.files import compute_fingerprint
from flawline.utils.s3 import upload_missing_files

pytestmark = pytest.mark.usefixtures("s3_environment")


def test_ingest_from_s3_matches_local_ingest(workspace, image_directory, s3, tmp_path):
    upload_missing_files(image_directory.parent, "s3://plant/sample")
    run_command("flawline", "init", tmp_path, "--data", "s3://plant/sample")
    run_command("dvc", "repro", "ingest", cwd=tmp_path)
    images_file = "artifacts/ingest/images.bin"
    expected_hash = compute_fingerprint(workspace / images_file)
    assert compute_fingerprint(tmp_path / images_file) == expected_hash
    assert "up to date" in run_command("dvc", "status", "ingest", cwd=tmp_path).stdout

    s3.put_object("sample/labels.json", b"{")
    result = run_command("dvc", "repro", "ingest", cwd=tmp_path, status=255)
    assert "s3://plant/sample/labels.json: it is not valid JSON" in result.stderr


def test_new_clone_reruns_only_register_after_dvc_pull(clone, bundle, defective_image, tmp_path):
    run_command("dvc", "remote", "add", "--default", "storage", "s3://plant/dvc", cwd=clone)
    run_command("git", "commit", "--all", "--message", "Add a remote", cwd=clone)
    run_command("dvc", "push", cwd=clone)
    new_clone = tmp_path / "new_clone"
    run_command("git", "clone", clone, new_clone)
    run_command("dvc", "pull", cwd=new_clone)
    stdout = run_command("flawline", "run", cwd=new_clone).stdout
    assert re.findall(r"Running stage '(\w+)'", stdout) == ["fingerprint", "register"]
    assert "flawline predict models:/flawline/1 " in stdout
    run_command("flawline", "predict", "models:/flawline/1", defective_image, cwd=new_clone)
    pulled_bundle = new_clone / "artifacts/evaluate/model"
    assert compute_fingerprint(pulled_bundle) == compute_fingerprint(bundle)
