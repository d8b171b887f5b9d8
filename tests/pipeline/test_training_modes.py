"""All eight stages on good parts alone, with a few defects, and with outlines and parts."""

import json

import cv2
import numpy as np
import pytest
from support.commands import run_command
from support.datasets import write_files

from flawline import Inspector

SIDE = 96


def make_surface(rng):
    """Return a grey image of smooth random texture, with sensor noise."""
    texture = cv2.GaussianBlur(rng.normal(0, 30, (SIDE, SIDE)), (0, 0), 1.5)
    return (130 + texture + rng.normal(0, 4, texture.shape)).clip(0, 255).astype(np.uint8)


def make_scratched_surface(rng):
    """Return a surface with a dark scratch of 40 by 6 pixels at a random angle, and its mask."""
    image, mask = make_surface(rng), np.zeros((SIDE, SIDE), np.uint8)
    corners = cv2.boxPoints((rng.uniform(25, SIDE - 25, 2).tolist(), (39, 5), rng.uniform(0, 180)))
    cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 255)
    darkening = 45 / 255 * cv2.GaussianBlur(mask, (0, 0), 1)
    return (image - darkening).astype(np.uint8), mask


def run_pipeline(tmp_path, files, *settings):
    """Run the pipeline on `files`, and return its metrics, its inspector and its output."""
    data, workspace = write_files(tmp_path / "data", files), tmp_path / "workspace"
    options = [f"--set={setting}" for setting in settings]
    run_command("flawline", "init", workspace, "--data", data, *options)
    stdout = run_command("flawline", "run", cwd=workspace).stdout
    metrics = json.loads((workspace / "reports/metrics.json").read_bytes())
    return metrics, Inspector.load(workspace / "artifacts/evaluate/model"), stdout


def make_mask_files(rng, defective_count, good_count, get_name=str):
    """Return images with their masks, as `write_files` takes them."""
    files = {}
    for index in range(defective_count + good_count):
        if index < defective_count:
            image, mask = make_scratched_surface(rng)
        else:
            image, mask = make_surface(rng), np.zeros((SIDE, SIDE), np.uint8)
        files |= {f"images/{get_name(index)}.png": image, f"masks/{get_name(index)}.png": mask}
    return files


def test_good_parts_alone_give_a_model_that_fails_an_unseen_defect(tmp_path):
    rng = np.random.default_rng(0)
    files = {f"good/{index}.png": make_surface(rng) for index in range(150)}
    metrics, inspector, stdout = run_pipeline(tmp_path, files)
    assert "good parts alone" in stdout
    assert metrics["escape_rate"] is None
    assert metrics["map50"] is None
    assert metrics["false_reject_rate"] <= 0.2

    image, mask = make_scratched_surface(rng)
    result = inspector(image)
    assert result.verdict == "fail"
    assert result.defects[0].label == "anomaly"
    assert result.score == result.defects[0].score
    center = np.argwhere(mask).mean(axis=0)[::-1].tolist()
    assert cv2.pointPolygonTest(np.float32(result.defects[0].polygon), center, False) > 0
    assert inspector(np.zeros_like(image)).verdict == "error"


@pytest.mark.slow
def test_two_defects_train_a_detector_beside_the_anomaly_model(tmp_path):
    rng = np.random.default_rng(0)
    metrics, inspector, _ = run_pipeline(tmp_path, make_mask_files(rng, 2, 120), "train.epochs=12")
    assert inspector.manifest.classes == ["defect", "anomaly"]
    assert metrics["false_reject_rate"] <= 0.2
    verdicts = [inspector(make_scratched_surface(rng)[0]).verdict for _ in range(10)]
    assert "pass" not in verdicts


@pytest.mark.slow
def test_outlines_give_lengths_in_millimetres_and_verdicts_count_parts(tmp_path):
    rng = np.random.default_rng(0)
    files = make_mask_files(rng, 100, 100, lambda index: f"part{index // 2}_view{index % 2}")
    settings = [
        "ingest.group_by='(part\\d+)'",
        "evaluate={verdict_unit: part, mm_per_pixel: 0.1}",
        "train={epochs: 20, batch_size: 8}",
    ]
    metrics, inspector, _ = run_pipeline(tmp_path, files, *settings)
    assert metrics["image_ap"] > 0.99
    assert metrics["independent_good_parts"] == 10

    scratched, good = make_scratched_surface(rng)[0], make_surface(rng)
    defect = inspector(scratched).defects[0]
    assert defect.length_mm == pytest.approx(4.0, abs=0.6)
    assert defect.width_mm == pytest.approx(0.6, abs=0.25)
    assert inspector.inspect_part([good, scratched]).verdict == "fail"
    assert inspector.inspect_part([good, make_surface(rng)]).verdict == "pass"
    assert inspector.inspect_part([good]).verdict == "error"
