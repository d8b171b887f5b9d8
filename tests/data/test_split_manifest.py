"""The stored split assignments in `splits.json`."""

import json

import pytest

from flawline import FlawlineError
from flawline.config.params import IngestParams
from flawline.data.split_manifest import SplitManifest


def test_each_seed_has_its_assignment_under_the_stored_keys(tmp_path):
    file = tmp_path / "splits.json"
    manifest = SplitManifest.read_or_create(file)
    manifest.get_assignment(IngestParams())["a"] = "val"
    manifest.get_assignment(IngestParams(seed=1))["a"] = "test"
    manifest.write_sorted(file)
    assert SplitManifest.read_or_create(file).get_assignment(IngestParams()) == {"a": "val"}
    assert json.loads(file.read_text()) == {
        "format": 1,
        "draws": {
            "seed 0, val 0.2, test 0.2": {"a": "val"},
            "seed 1, val 0.2, test 0.2": {"a": "test"},
        },
    }


@pytest.mark.parametrize(
    ("content", "message"), [('{"format": 2}', "Upgrade"), ("<<<<<<< HEAD", "Restore it from git")]
)
def test_a_newer_or_corrupt_manifest_is_rejected(tmp_path, content, message):
    file = tmp_path / "splits.json"
    file.write_text(content)
    with pytest.raises(FlawlineError, match=message):
        SplitManifest.read_or_create(file)
