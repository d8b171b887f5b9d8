"""Checkpoints in local files and on a real S3 server."""

import pytest
import torch

from flawline.engine.checkpoint import Checkpoint


def test_checkpoint_of_another_run_is_ignored(tmp_path):
    path = tmp_path / "checkpoint.pt"
    Checkpoint(path, "first").save_state({"steps": 1})
    assert Checkpoint(path, "first").load_state() == {"steps": 1}
    assert Checkpoint(path, "second").load_state() is None


def test_truncated_checkpoint_is_ignored(tmp_path):
    path = tmp_path / "checkpoint.pt"
    checkpoint = Checkpoint(path, "fingerprint")
    checkpoint.save_state({"steps": 1})
    path.write_bytes(path.read_bytes()[:100])
    assert checkpoint.load_state() is None


def test_checkpoint_with_zeroed_block_fails_its_checksum(tmp_path, capsys):
    path = tmp_path / "checkpoint.pt"
    checkpoint = Checkpoint(path, "fingerprint")
    checkpoint.save_state({"weights": torch.ones(10_000)})
    content = bytearray(path.read_bytes())
    content[8192:12288] = bytes(4096)
    path.write_bytes(content)
    assert checkpoint.load_state() is None
    assert "fails its checksum" in capsys.readouterr().err


@pytest.mark.usefixtures("s3_environment")
def test_checkpoint_round_trips_through_s3():
    uri = "s3://plant/checkpoint.pt"
    assert Checkpoint(uri, "fingerprint").load_state() is None
    Checkpoint(uri, "fingerprint").save_state({"weights": torch.ones(1)})
    assert Checkpoint(uri, "fingerprint").load_state() == {"weights": torch.ones(1)}


@pytest.mark.usefixtures("s3_environment")
def test_failed_upload_warns_and_does_not_raise(capsys):
    Checkpoint("s3://Not A Bucket/checkpoint.pt", "fingerprint").save_state({})
    assert "Training continues without this checkpoint" in capsys.readouterr().err
