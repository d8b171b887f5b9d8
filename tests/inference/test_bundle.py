"""The validation of a bundle when it is loaded."""

import json
import shutil

import pytest
from support.bundles import copy_bundle

from flawline import FlawlineError, Inspector
from flawline.inference.bundle import read_training_image_hashes, verify_file
from flawline.inference.checksums import hash_values
from flawline.utils.migrations.bundle import BUNDLE_VERSION


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "model", copy_function=shutil.copyfile)


def zero_middle_block(content):
    start = len(content) // 2
    return content[:start] + bytes(4096) + content[start + 4096 :]


def replace_bytes(old, new):
    return lambda content: content.replace(old, new)


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("model.onnx", lambda content: content[:1000], "model.onnx is damaged"),
        ("model.onnx", zero_middle_block, "model.onnx is damaged"),
        ("bundle.json", lambda content: content[:30], "bundle.json is damaged"),
        ("bundle.json", lambda content: b"[]", "bundle.json is damaged"),
        ("bundle.json", replace_bytes(b'"threshold": 0.', b'"threshold": 0.9'), "edited"),
        ("bundle.json", replace_bytes(b'"checksum"', b'"checksun"'), "edited"),
        ("bundle.json", replace_bytes(b'"format": %d' % BUNDLE_VERSION, b'"format": 4'), "edited"),
        ("bundle.json", replace_bytes(b'"format": ', b'"format": 9'), "Upgrade"),
    ],
)
def test_damaged_bundle_is_rejected(bundle_copy, name, corrupt, message):
    path = bundle_copy / name
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(FlawlineError, match=message):
        Inspector.load(bundle_copy)


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        ("preprocessing", {"resize_method": "cubic"}, "resize_method is 'cubic'"),
        ("preprocessing", {"chain": [{"op": "sharpen"}]}, "op is 'sharpen'"),
        ("merging", {"kind": "soft"}, "NMS kind is 'soft'"),
    ],
)
def test_unknown_method_in_the_manifest_is_rejected(bundle_copy, section, changes, message):
    path = bundle_copy / "bundle.json"
    values = json.loads(path.read_bytes())
    del values["checksum"]
    values[section] |= changes
    path.write_text(json.dumps(values | {"checksum": hash_values(values)}))
    with pytest.raises(FlawlineError, match=rf"bundle\.json is damaged \(.*{message}"):
        Inspector.load(bundle_copy)


def test_bundle_without_its_model_is_rejected(bundle_copy):
    (bundle_copy / "model.onnx").unlink()
    with pytest.raises(FlawlineError, match="checksum is missing"):
        Inspector.load(bundle_copy)


@pytest.mark.parametrize("threshold", [9.5, None])
def test_bundle_without_a_valid_threshold_is_rejected(bundle, tmp_path, threshold):
    with pytest.raises(FlawlineError, match=f"is {threshold}, and must be between 0 and 1"):
        Inspector.load(copy_bundle(bundle, tmp_path / "model", threshold=threshold))


def test_training_files_are_verified_only_when_they_are_read(bundle_copy, defective_image):
    for name in ("seen.txt", "weights.safetensors"):
        path = bundle_copy / name
        path.write_bytes(path.read_bytes()[:100])
    assert Inspector.load(bundle_copy)(defective_image).verdict == "fail"
    with pytest.raises(FlawlineError, match=r"seen\.txt is damaged"):
        read_training_image_hashes(bundle_copy)
    with pytest.raises(FlawlineError, match=r"weights\.safetensors is damaged"):
        verify_file(bundle_copy, "weights.safetensors")


def test_checksum_ignores_line_endings_and_indentation(bundle_copy, inspector, defective_image):
    path = bundle_copy / "bundle.json"
    text = json.dumps(json.loads(path.read_bytes()), indent=4)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = inspector(defective_image).defects
    assert expected
    assert Inspector.load(bundle_copy)(defective_image).defects == expected
