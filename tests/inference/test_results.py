"""Scores, polygons, sizes in millimetres and parts, from the inspector."""

import json

import numpy as np
import pytest
from support.map_backend import MapBackend
from support.map_bundles import compute_score, make_image, write_anomaly_bundle
from support.structures import make_prediction

from flawline import Inspector
from flawline.imaging.preprocess import Preprocessing
from flawline.inference.bundle import Manifest, PartConfig
from flawline.inference.checksums import hash_values
from flawline.inference.inspector import BundleInspector
from flawline.inference.rules import Rules
from flawline.postprocess.nms import NmsConfig
from flawline.structures.geometry import InputGeometry

HALF_SCALE = InputGeometry((128, 64))


def make_inspector(*output_names, geometry=HALF_SCALE, **fields):
    manifest = Manifest(["spot"], Preprocessing(geometry, 1), 0.5, 0.5, **fields)
    with pytest.MonkeyPatch.context() as monkeypatch:
        backend = MapBackend(*output_names)
        monkeypatch.setattr("flawline.inference.inspector.OnnxBackend", lambda *_: backend)
        return BundleInspector(None, manifest)


@pytest.fixture(scope="module")
def part_inspector(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundle")
    return Inspector.load(write_anomaly_bundle(directory, parts=PartConfig("folder", 2)))


def test_graph_with_only_an_anomaly_map_gives_a_measured_polygon(tmp_path):
    inspector = Inspector.load(write_anomaly_bundle(tmp_path, rules=Rules(mm_per_pixel=0.5)))
    result = inspector(make_image(255))
    (defect,) = result.defects
    assert (result.verdict, defect.label, defect.box) == ("fail", "anomaly", [32, 32, 160, 64])
    assert result.score == defect.score == pytest.approx(compute_score(255))
    assert defect.is_traced
    assert defect.length_mm == pytest.approx(64, abs=1)
    assert defect.area_mm2 == pytest.approx(64 * 16 - 4 * 32, rel=0.02)  # without four corners
    assert json.loads(json.dumps(result.to_dict()))["defects"][0]["width_mm"] == defect.width_mm


def test_model_without_a_map_gives_the_corners_and_no_sizes():
    (defect,) = make_inspector("boxes")(make_image(255)).to_dict()["defects"]
    corners = [[32, 32], [160, 32], [160, 64], [32, 64]]
    assert defect == {"label": "spot", "score": 1, "box": [32, 32, 160, 64], "polygon": corners}


def test_untraced_polygon_equals_the_corners_at_any_scale():
    image = np.pad(make_image(255), ((0, 13), (0, 77)))
    inspector = make_inspector("boxes", "anomaly_map", anomaly_label=0)
    assert not inspector(image).defects[0].is_traced


@pytest.mark.parametrize("min_score", [None, 0, 0.1, 1])
@pytest.mark.parametrize("geometry", [HALF_SCALE, InputGeometry((96, 96), 1.0)])
@pytest.mark.parametrize("nms_kind", ["vote", "plain"])
def test_passing_image_has_a_score_that_min_score_does_not_change(min_score, geometry, nms_kind):
    inspector = make_inspector("boxes", "mask", geometry=geometry, nms_config=NmsConfig(nms_kind))
    result = inspector(make_image(159), min_score)
    assert (result.verdict, result.score) == ("pass", 0.25)
    assert len(result.defects) == (min_score in (0, 0.1))


@pytest.mark.parametrize(
    "rules",
    [
        Rules(ignore=[[190, 0, 256, 128]]),
        Rules(min_count={"spot": 2}),
        Rules(min_length_mm={"spot": 3}, mm_per_pixel=0.1),
    ],
)
def test_score_is_that_of_the_top_detection_that_counts(rules):
    image = make_image(159)
    image[80:100, 200:220] = 255
    result = make_inspector("boxes", "mask", rules=rules)(image)
    assert (result.verdict, result.score) == ("pass", 0.25)


@pytest.mark.parametrize("limits", [{}, {"spot": 1}])
def test_tracing_can_be_skipped_unless_the_rules_need_it(limits):
    inspector = make_inspector("boxes", "mask", rules=Rules(min_width_mm=limits, mm_per_pixel=1))
    prediction = inspector.detect_defects(make_image(255), with_polygons=False)
    assert (prediction.polygons is not None) == bool(limits)


def test_error_has_no_score(part_inspector):
    assert "score" not in part_inspector(b"not an image").to_dict()


@pytest.mark.parametrize(
    ("limits", "expected_score"),
    [
        ({"min_length_mm": {"a": 7}}, 0.75),  # 0.7 * 10, exactly at the limit
        ({"min_length_mm": {"a": 7.1}}, 0.5),
        ({"min_width_mm": {"a": 4}}, 0.75),
        ({"min_area_mm2": {"a": 50}}, 0.5),
        ({"min_length_mm": {"a": 7.1}, "min_width_mm": {"a": 4}}, 0.25),
        ({"min_length_mm": {"a": 7.1}, "min_count": {"a": 2}}, 0.25),
        ({"min_area_mm2": {"a": 197}}, 0),
        ({"min_area_mm2": {"b": 197}}, 0.75),
    ],
)
def test_mm_limits_use_the_box_without_polygons(limits, expected_score):
    prediction = make_prediction(
        (0, 0, 10, 10, 0, 0.75), (0, 0, 60, 2, 0, 0.5), (0, 0, 20, 20, 0, 0.25)
    )
    rules = Rules(**limits, mm_per_pixel=0.7)
    assert rules.compute_class_scores(prediction, ["a", "b"]).tolist() == [expected_score, 0]


@pytest.mark.parametrize(("output_names", "expected"), [(["mask"], "pass"), ([], "fail")])
def test_width_limit_applies_to_the_polygon(output_names, expected):
    y, x = np.mgrid[:128, :128]
    image = np.uint8(255) * (abs(x - y) < 4)  # 5 pixels wide, in a box of 128
    rules = Rules(min_width_mm={"spot": 1}, mm_per_pixel=0.1)
    geometry = InputGeometry((128, 128))
    inspector = make_inspector("boxes", *output_names, geometry=geometry, rules=rules)
    assert inspector(image).verdict == expected


@pytest.mark.parametrize("fields", [{"min_width_mm": {"a": 1}}, {"mm_per_pixel": 0}])
def test_mm_limits_need_a_positive_pixel_size(fields):
    with pytest.raises(ValueError, match="mm_per_pixel"):
        Rules(**fields)


def test_manifest_keeps_the_new_fields_and_format_6_has_none(tmp_path):
    rules = Rules(min_length_mm={"anomaly": 2}, mm_per_pixel=0.1)
    manifest = Manifest.read(write_anomaly_bundle(tmp_path, rules=rules, parts=PartConfig("a", 3)))
    assert (manifest.rules, manifest.mm_per_pixel) == (rules, 0.1)
    assert (manifest.parts, manifest.anomaly_label) == (PartConfig("a", 3), 0)

    values = json.loads((tmp_path / "bundle.json").read_text())
    for key in ("checksum", "parts", "anomaly_label"):
        del values[key]
    values |= {"format": 6, "rules": {"ignore": [], "min_size": {}, "min_count": {}}}
    values["preprocessing"] |= {"window": None, "overview": None}
    (tmp_path / "bundle.json").write_text(json.dumps(values | {"checksum": hash_values(values)}))
    manifest = Manifest.read(tmp_path)
    assert (manifest.rules, manifest.parts, manifest.anomaly_label) == (Rules(), None, None)


@pytest.mark.parametrize(("level", "expected"), [(100, "pass"), (255, "fail")])
def test_part_has_the_verdict_and_score_of_its_worst_image(part_inspector, level, expected):
    images = [make_image(50), make_image(level)]
    part = part_inspector.inspect_part(iter(images))
    assert (part.verdict, part.model) == (expected, part_inspector.model_id)
    assert part.score == pytest.approx(compute_score(level), rel=1e-4)
    assert part.images == list(map(part_inspector, images))
    assert list(part.to_dict()) == ["verdict", "images", "model", "score"]


@pytest.mark.parametrize(
    ("images", "min_image_count", "message"),
    [
        ([], None, "count is 0, and must be at least 2"),
        ([make_image()], None, "count is 1, and must be at least 2"),
        ([make_image()], 1, "must be at least 2"),
        ([make_image(), make_image(seed=1)], 3, "must be at least 3"),
        ([make_image(), make_image()], None, "count is 1 (duplicates not counted: 1)"),
        ([make_image(), make_image(255), None], None, "Image 3 of 3 could not be inspected"),
        (make_image(), None, "Give a list"),
        ("part.png", None, "Give a list"),
        (None, None, "Give a list"),
    ],
)
def test_incomplete_part_is_an_error(part_inspector, images, min_image_count, message):
    part = part_inspector.inspect_part(images, min_image_count=min_image_count)
    assert (part.verdict, part.score) == ("error", None)
    assert message in part.error


def test_bundle_without_parts_needs_one_image():
    inspector = make_inspector("boxes")
    assert inspector.inspect_part([make_image()]).verdict == "pass"
    assert inspector.inspect_part([], min_image_count=0).verdict == "error"
