"""`flawline predict` with polygons, sizes and parts, on a hand-made bundle."""

import csv
import json

import cv2
import numpy as np
import pytest
from support.commands import run_command
from support.datasets import write_files
from support.map_bundles import compute_score, make_image, write_anomaly_bundle

from flawline.inference.bundle import PartConfig
from flawline.inference.part_files import group_files
from flawline.inference.rules import Rules

PATTERN = r"^(p\d)_"


@pytest.fixture
def run_predict(tmp_path):
    """Return a function that runs `predict` on four parts and an image of no part."""
    images = {
        "a/stray.png": make_image(),
        "p1_a.png": make_image(50),
        "p1_b.png": make_image(100),
        "p2_a.png": make_image(),
        "p2_b.png": make_image(255),
        "p3_a.png": make_image(),
        "p4_a.png": make_image(),
        "p4_b.png": make_image(),
    }
    write_files(tmp_path / "images", images)

    def run_predict(*options, status=1, **fields):
        bundle = write_anomaly_bundle(tmp_path / "bundle", **fields)
        arguments = "predict", bundle, "images", *options
        return run_command("flawline", *arguments, cwd=tmp_path, status=status)

    return run_predict


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("options", "parts"),
    [([], PartConfig(PATTERN, 2)), (["--group-by", PATTERN, "--images-per-part", "2"], None)],
)
def test_each_part_gets_a_verdict(run_predict, tmp_path, options, parts):
    process = run_predict("--json", "--csv", "table.csv", *options, parts=parts)
    results = {result["part"]: result for result in map(json.loads, process.stdout.splitlines())}
    expected = {"p1": "pass", "p2": "fail", "p3": "error", "p4": "error", None: "error"}
    assert {part_id: result["verdict"] for part_id, result in results.items()} == expected
    assert results["p1"]["score"] == pytest.approx(compute_score(100), rel=1e-4)
    assert [(image["image"], image["verdict"]) for image in results["p2"]["images"]] == [
        ("images/p2_a.png", "pass"),
        ("images/p2_b.png", "fail"),
    ]
    assert "does not match" in results[None]["images"][0]["error"]
    assert "Parts: 1 pass, 1 fail, 3 error" in process.stderr
    rows = read_table(tmp_path / "table.csv")
    assert len(rows) == 8
    assert {row["part"] or None: row["part_verdict"] for row in rows} == expected


def test_text_output_indents_the_images_and_warns_without_a_count(run_predict):
    process = run_predict("--group-by", PATTERN)
    assert (
        "fail   part p2  score 0.95\n"
        "  pass   images/p2_a.png\n"
        "  fail   images/p2_b.png  anomaly 0.95\n"
    ) in process.stdout
    assert "Set --images-per-part" in process.stderr


def test_empty_pattern_turns_grouping_off(run_predict):
    process = run_predict("--group-by", "", status=0, parts=PartConfig(PATTERN, 2))
    assert process.stderr.startswith("7 pass, 1 fail, 0 error")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--group-by", "("], "not a regular"), (["--images-per-part", "2"], "Add --group-by")],
)
def test_invalid_grouping_is_rejected(run_predict, options, message):
    assert message in run_predict(*options).stderr


def test_equal_ids_in_two_directories_are_two_parts(tmp_path):
    inputs = [str(tmp_path / name) for name in ("day", "day2")]
    write_files(tmp_path, {"day/p/a.png": b"", "day2/p/b.png": b""})
    paths = [f"{inputs[0]}/p/a.png", f"{inputs[1]}/p/b.png"]
    assert group_files(paths, inputs, "folder") == [
        (f"{inputs[0]}/p", paths[:1]),
        (f"{inputs[1]}/p", paths[1:]),
    ]
    assert group_files(paths[:1], inputs[:1], "folder") == [("p", paths[:1])]


def test_output_files_have_polygons_and_sizes(run_predict, tmp_path):
    options = "--csv", "table.csv", "--draw", "annotated", "--labelme", "labels"
    process = run_predict(*options, status=0, rules=Rules(mm_per_pixel=0.5))
    assert " mm)" in process.stdout
    (row,) = [row for row in read_table(tmp_path / "table.csv") if row["label"]]
    assert " ".join(row).startswith("image verdict label score x0 y0 x1 y1 model version error ")
    assert float(row["length_mm"]) == pytest.approx(64, abs=1)
    assert row["image_score"] == row["score"]
    (shape,) = json.loads((tmp_path / "labels/p2_b.json").read_text())["shapes"]
    assert shape["shape_type"] == "polygon"
    assert "length_mm 6" in shape["description"]
    assert shape["points"] == pytest.approx(np.array(json.loads(row["polygon"])), abs=0.051)
    annotated = cv2.imread(str(tmp_path / "annotated/p2_b.png.annotated.jpg")).astype(int)
    assert (annotated[..., 0] - annotated[..., 2]).max() > 40  # only the polygon is bluish
