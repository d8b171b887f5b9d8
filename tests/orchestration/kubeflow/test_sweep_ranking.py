"""The ranking of a sweep's variants."""

import pytest

from flawline.orchestration.kubeflow import sweep
from flawline.structures.records import StageRecord, read_records


@pytest.mark.parametrize(
    ("mode", "image_aps", "expected"),
    [
        ("supervised", (None, None), "first"),
        ("supervised", (0.9, 0.95), "first"),
        ("supervised", (0.7, 0.95), "second"),
        ("anomaly", (0.9, 0.95), "second"),
    ],
)
def test_image_ap_is_added_to_map50(tmp_path, monkeypatch, mode, image_aps, expected):
    monkeypatch.setattr(sweep, "publish_labelled_run", lambda *arguments: None)
    directories = {name: tmp_path / name for name in ("first", "second")}
    counts = {"val": {"images": 10, "good": 5}}
    for directory, map50, image_ap in zip(directories.values(), (0.6, 0.5), image_aps, strict=True):
        step = {"kept": True, "val_map50": map50, "val_map50_95": 0.1, "val_image_ap": image_ap}
        StageRecord(stage="ingest", params={}, details={"counts": counts}).write_to_output(
            directory
        )
        StageRecord(stage="train", params={}, tags={"training_mode": mode}).write_to_output(
            directory
        )
        StageRecord(stage="prune", params={}, details={"steps": [step]}).write_to_output(directory)
    sweep.select_best_variant(directories, tmp_path / "output", tmp_path / "ranking.md")
    assert read_records(tmp_path / "output")["pick"].params["variant"] == expected
