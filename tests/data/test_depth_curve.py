"""The 16-bit mapping that ingest stores with a data set."""

import json

import numpy as np
from support.commands import run_command
from support.datasets import make_voc_xml, write_files

from flawline.data.dataset import Dataset


def test_ingest_fits_one_depth_curve_for_all_images(tmp_path):
    rng = np.random.default_rng(0)
    files = {}
    for index, level in enumerate([1000, 2000] * 8):
        files[f"{index}.png"] = rng.normal(level, 20, (48, 64)).astype(np.uint16)
        files[f"{index}.xml"] = make_voc_xml([("pit", (5, 5, 20, 20))])
    params = {"ingest": {"data": str(write_files(tmp_path / "data", files))}}
    workspace = write_files(tmp_path / "workspace", {"params.yaml": json.dumps(params)})
    run_command("flawline", "ingest", cwd=workspace)
    dataset = Dataset(workspace / "artifacts/ingest")
    dark, bright = (dataset.preprocessing(files[name]) for name in ("0.png", "1.png"))
    assert dark.max() < bright.min()
    assert dataset.preprocessing(np.full((48, 64), 200, np.uint16)).max() == 0
