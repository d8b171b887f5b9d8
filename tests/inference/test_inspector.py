"""The Python interface: input types, box coordinates, `min_score` and the plant's rules."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.backends import FakeBackend
from support.bundles import copy_bundle
from support.commands import run_command

from flawline import Inspector
from flawline.imaging.decode import read_image
from flawline.imaging.preprocess import Preprocessing
from flawline.inference.bundle import Manifest
from flawline.inference.frame_check import FrameLimits
from flawline.inference.inspector import BundleInspector, Inspection
from flawline.inference.rules import Rules
from flawline.structures.geometry import InputGeometry


def make_fake_inspector(geometry, **fields):
    """Return an inspector that detects bright regions exactly."""
    manifest = Manifest(["spot"], Preprocessing(geometry, 1), nms_iou=0.5, threshold=0.5, **fields)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("flawline.inference.inspector.OnnxBackend", lambda *_: FakeBackend())
        return BundleInspector(None, manifest)


def test_every_input_type_gives_the_same_result(inspector, defective_image):
    expected = inspector(defective_image)
    assert expected.verdict == "fail"
    grey = cv2.imread(str(defective_image), cv2.IMREAD_GRAYSCALE)
    arrays = [grey, grey[..., None], np.dstack([grey] * 3), np.dstack([grey] * 4)]
    sources = [str(defective_image), defective_image.read_bytes(), np.asfortranarray(grey), *arrays]
    for source in sources:
        assert inspector(source) == expected


@pytest.mark.parametrize(
    ("x_factor", "y_factor", "resize_method"), [(4, 2, "pyramid"), (3, 2, "area"), (5, 7, "area")]
)
def test_boxes_scale_with_the_image(
    bundle, inspector, defective_image, tmp_path, x_factor, y_factor, resize_method
):
    # Each method inverts its stretch exactly, so the network gets the same input. Any other input
    # would test the model: one grey level of noise moves this small model's boxes by pixels.
    preprocessing = replace(inspector.manifest.preprocessing, resize_method=resize_method)
    model = copy_bundle(bundle, tmp_path / "model", preprocessing=preprocessing)
    image = cv2.imread(str(defective_image))
    stretched = image.repeat(y_factor, axis=0).repeat(x_factor, axis=1)
    expected = np.multiply(inspector(image).defects[0].box, [x_factor, y_factor] * 2)
    assert Inspector.load(model)(stretched).defects[0].box == pytest.approx(expected)


@given(st.integers(0, 2**32 - 1), st.integers(1, 9), st.integers(1, 9))
@example(0, 3, 2)
def test_box_is_exact_at_every_integer_stretch(seed, x_factor, y_factor):
    rng = np.random.default_rng(seed)
    x0, y0 = rng.integers(0, 48, 2)
    x1, y1 = rng.integers(52, 97, 2)
    image = np.zeros((96, 96), np.uint8)
    image[y0:y1, x0:x1] = 255
    stretched = image.repeat(y_factor, axis=0).repeat(x_factor, axis=1)
    (defect,) = make_fake_inspector(InputGeometry((96, 96)))(stretched).defects
    assert defect.box == pytest.approx(np.multiply([x0, y0, x1, y1], [x_factor, y_factor] * 2))


@given(st.integers(0, 2**32 - 1), st.sampled_from([None, 0.7, 0.3]))
def test_box_is_within_one_input_pixel_at_any_image_size(seed, scale):
    rng = np.random.default_rng(seed)
    size = rng.integers(100, 1200, 2)
    box = (rng.uniform([0, 0, 0.6, 0.6], [0.4, 0.4, 1, 1]) * np.tile(size, 2)).astype(int)
    image = np.zeros(size[::-1], np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    geometry = InputGeometry((256, 192), scale)
    (defect,) = make_fake_inspector(geometry)(image).defects
    input_pixel_size = np.maximum(size / geometry.get_resized_size(tuple(size)), 1)
    assert (np.abs(defect.box - box) <= np.tile(input_pixel_size, 2)).all()


def test_frame_limits_apply_if_there_are_no_quality_limits():
    limits = FrameLimits([77, 120], [77, 120], [40, 210], 0.25, [1.0, 1.0])
    inspector = make_fake_inspector(InputGeometry((96, 96)), frame_limits=limits)
    image = np.random.default_rng(0).integers(60, 120, (96, 96), np.uint8)
    assert inspector(image).verdict == "pass"
    image[10:20, 10:20] = 240
    assert inspector(image).verdict == "fail"
    for rejected_image, message in ((image // 16, "brightness"), (image[:50], "96x50 pixels")):
        result = inspector(rejected_image)
        assert result.verdict == "error"
        assert message in result.error


def test_min_score_changes_the_list_and_not_the_verdict(inspector, image_directory):
    paths = sorted(image_directory.iterdir())
    verdicts, defect_counts = {}, {}
    for min_score in (None, 1, 0):
        results = [inspector(path, min_score) for path in paths]
        verdicts[min_score] = [result.verdict for result in results]
        defect_counts[min_score] = sum(len(result.defects) for result in results)
    assert set(verdicts[None]) == {"pass", "fail"}
    assert verdicts[None] == verdicts[1] == verdicts[0]
    assert defect_counts[0] > defect_counts[None] > defect_counts[1] == 0


def test_min_score_of_nan_gives_an_error(inspector, defective_image):
    assert inspector(defective_image, float("nan")).verdict == "error"


@pytest.mark.parametrize(
    "image",
    [None, b"", "missing.jpg", np.zeros((0, 0), np.uint8), np.zeros((9, 9)), np.zeros(9, np.uint8)],
)
def test_invalid_input_gives_an_error(inspector, image):
    result = inspector(image)
    assert result.verdict == "error"
    assert result.error


def test_rules_and_class_thresholds_are_stored_in_the_bundle(
    bundle, inspector, defective_image, tmp_path
):
    baseline = inspector(defective_image)
    assert baseline.verdict == "fail"
    classes = inspector.manifest.classes
    cases = [
        ({"rules": Rules(ignore=[[0, 0, 96, 96]])}, []),
        ({"rules": Rules(min_size=dict.fromkeys(classes, 97))}, baseline.defects),
        ({"rules": Rules(min_count=dict.fromkeys(classes, 50))}, baseline.defects),
        ({"class_thresholds": dict.fromkeys(classes, 1.0)}, []),
    ]
    for index, (changes, expected_defects) in enumerate(cases):
        model = copy_bundle(bundle, tmp_path / str(index), **changes)
        result = Inspector.load(model)(defective_image)
        assert (result.verdict, result.defects) == ("pass", expected_defects)
        assert result.model != baseline.model


def test_result_has_the_method_that_stored_mlflow_models_call():
    assert Inspection("pass", []).as_dict() == {"verdict": "pass", "defects": []}


def test_inspection_does_not_import_the_pipeline_libraries(bundle, defective_image):
    script = """
import sys
names = "torch mlflow dvc pydantic typer rich ruamel matplotlib onnx scipy sklearn fastapi"
for name in names.split():
    sys.modules[name] = None
from flawline import Inspector
print(Inspector.load(sys.argv[1])(sys.argv[2]).verdict)
"""
    assert run_command("python", "-c", script, bundle, defective_image).stdout == "fail\n"


def test_tiled_result_does_not_depend_on_the_thread_count(
    bundle, inspector, defective_image, tmp_path
):
    preprocessing = inspector.manifest.preprocessing
    tiled = replace(preprocessing, geometry=replace(preprocessing.geometry, scale=1.0))
    model = copy_bundle(bundle, tmp_path / "tiled", preprocessing=tiled, quality_limits=None)
    image = np.tile(tiled.resize_image(read_image(defective_image)), (3, 3))
    expected = Inspector.load(model, threads=1)(image, 0.05)
    assert len(expected.defects) > 1
    assert Inspector.load(model, threads=3)(image, 0.05) == expected
