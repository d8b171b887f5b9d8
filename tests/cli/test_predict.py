"""`flawline predict` as a process."""

import csv
import json
import os
import shutil

import cv2
import numpy as np
import pytest
from support.commands import run_command
from support.datasets import read_annotations, write_files


def run_predict(*arguments, **options):
    return run_command("flawline", "predict", *arguments, **options)


def predict_json_lines(*arguments, **options):
    lines = run_predict(*arguments, "--json", **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_min_score_of_nan_is_rejected(bundle, defective_image):
    process = run_predict(bundle, defective_image, "--min-score", "nan", status=2)
    assert "--min-score" in process.stderr


def test_files_and_directories_give_json_lines_and_annotated_copies(
    bundle, inspector, defective_image, tmp_path
):
    (tmp_path / "shift/night").mkdir(parents=True)
    for name in ("shift/a.JPG", "shift/night/a.JPG", "单.jpg"):
        shutil.copyfile(defective_image, tmp_path / name)
    (tmp_path / "shift/broken.png").write_text("not an image")
    (tmp_path / "shift/notes.txt").write_text("not an image")
    results = predict_json_lines(
        bundle, "./单.jpg", "shift", "--draw", "annotated", cwd=tmp_path, status=1
    )
    assert [(result["image"], result["verdict"]) for result in results] == [
        ("./单.jpg", "fail"),
        ("shift/a.JPG", "fail"),
        ("shift/broken.png", "error"),
        ("shift/night/a.JPG", "fail"),
    ]
    assert results[0] == {"image": "./单.jpg", **inspector(defective_image).to_dict()}
    assert list(results[0]["defects"][0]) == ["label", "score", "box", "polygon"]
    copies = list((tmp_path / "annotated").rglob("*.jpg"))
    assert len(copies) == 3
    assert np.ptp(cv2.imread(str(copies[0])), axis=2).max() > 100  # coloured boxes on grey


def test_no_file_in_a_directory_is_skipped_silently(bundle, defective_image, tmp_path):
    content = defective_image.read_bytes()
    files = {"a.jpe": content, "b": content, "c.jpg.bak": content, "d.raw": b"12", "e.jxl": b"12"}
    write_files(tmp_path, files | {"a.xml": "<annotation/>"})
    process = run_predict(bundle, tmp_path, status=1)
    verdicts = [line.split()[0] for line in process.stdout.splitlines()]
    assert verdicts == ["fail"] * 3 + ["error"] * 2
    assert "a.xml: 1 .xml" in process.stderr


def test_csv_table_and_labelme_files(bundle, inspector, defective_image, tmp_path):
    image = cv2.imread(str(defective_image))
    expected_defects = inspector(defective_image).defects
    input_directory, label_directory = tmp_path / "images", tmp_path / "labels"
    write_files(input_directory, {"=1+1.png": image, "=1+1.bmp": image, "dark.png": image * 0})
    names = ["=1+1.png", "=1+1.bmp", "dark.png", "missing.png"]
    options = ["--csv", "../table.csv", "--labelme", "../labels"]
    run_predict(bundle, *names, *options, cwd=input_directory, status=1)
    with (tmp_path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["image"]: row["verdict"] for row in rows} == {
        "'=1+1.png": "fail",
        "'=1+1.bmp": "fail",
        "dark.png": "error",
        "missing.png": "error",
    }
    assert float(rows[0]["x1"]) == pytest.approx(expected_defects[0].box[2], abs=0.051)
    assert {row["model"] for row in rows} == {inspector.model_id}

    assert read_annotations(label_directory, unlabelled="skip") == {}
    for path in label_directory.glob("*.json"):  # LabelMe sets the version when it saves a file
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": "5.5.0"}))
    objects = [(defect.label, pytest.approx(defect.box)) for defect in expected_defects]
    annotations = read_annotations(label_directory, unlabelled="skip")
    assert annotations == {"=1+1.png.png": objects, "=1+1.bmp.bmp": objects}

    process = run_predict(bundle, *names, *options, cwd=input_directory, status=1)
    assert "may contain corrected labels" in process.stderr
    process = run_predict(bundle, "--csv", *names, cwd=input_directory, status=1)
    assert "does not end in .csv" in process.stderr


def test_file_name_in_another_encoding_is_accepted(bundle, defective_image, tmp_path):
    shutil.copyfile(defective_image, tmp_path / os.fsdecode("端盖.jpg".encode("gbk")))
    process = run_predict(bundle, tmp_path, env={"PYTHONIOENCODING": "utf-8"})
    assert process.stdout.startswith("fail")


def test_input_directory_is_rejected_as_the_draw_directory(bundle, image_directory):
    process = run_predict(bundle, image_directory, "--draw", image_directory, status=1)
    assert "Choose a separate directory" in process.stderr


def test_registered_model_gives_the_same_result_in_a_new_process(
    workspace, inspector, defective_image
):
    (result,) = predict_json_lines("models:/flawline@challenger", defective_image, cwd=workspace)
    expected = inspector(defective_image).to_dict()
    assert result == {"image": str(defective_image), **expected, "version": 1}


def test_missing_model_is_reported_and_creates_no_files(workspace, defective_image, tmp_path):
    for model, cwd, message in (
        ("models:/flawline@champion", workspace, "has no champion. Run `flawline promote`"),
        ("models:/flawline@challenger", tmp_path, "MLFLOW_TRACKING_URI"),
        ("nowhere", tmp_path, "not a bundle"),
    ):
        assert message in run_predict(model, defective_image, cwd=cwd, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_unavailable_device_is_rejected(bundle, defective_image):
    process = run_predict(bundle, defective_image, "--device", "cuda", status=1)
    assert "Install onnxruntime-gpu" in process.stderr
