"""Validation measures what ships: its predictions are those of the exported model's inspector."""

import numpy as np
import pytest
import torch
from support.splits import make_squares_split
from support.training import train_tiny_detector

from flawline.compression.export import export_onnx
from flawline.engine.validation import create_predictor
from flawline.imaging.preprocess import Preprocessing
from flawline.inference.bundle import Manifest
from flawline.inference.inspector import BundleInspector
from flawline.postprocess.nms import NMS_IOU
from flawline.structures.boxes import compute_pairwise_iou
from flawline.structures.geometry import InputGeometry

# The model trains on squares of 16 pixels, to which the full-image pass shrinks the large square.
GEOMETRY = InputGeometry((128, 128), scale=1.0, crop_size=(64, 64), full_image_scale=0.1)
LARGE_SQUARE = (240, 120, 400, 280)
SMALL_SQUARES = [(20, 30, 36, 46), (100, 200, 116, 216), (150, 350, 166, 366)]
MIN_SCORE = 0.05


def test_predictor_matches_inspector_on_tiled_image_with_full_image_pass(tmp_path):
    model, _ = train_tiny_detector(tmp_path, make_squares_split(), epochs=15, learning_rate=0.006)
    squares = np.array([LARGE_SQUARE, *SMALL_SQUARES])
    image = np.random.default_rng(0).integers(100, 120, (410, 530), np.uint8)
    for x0, y0, x1, y1 in squares:
        image[y0:y1, x0:x1] = 220
    examples = [torch.tensor(image[None, :side, :side, None]) for side in (128, 64)]
    export_onnx(model, examples, tmp_path / "model.onnx")
    manifest = Manifest(
        model.spec.classes, Preprocessing(GEOMETRY, 1), NMS_IOU, nms_config=model.spec.nms_config
    )
    expected = BundleInspector(tmp_path / "model.onnx", manifest).detect_defects(image, MIN_SCORE)

    ((actual,),) = create_predictor(model, GEOMETRY).predict([image], MIN_SCORE)
    assert actual.labels.tolist() == expected.labels.tolist()
    assert actual.scores == pytest.approx(expected.scores, abs=1e-4)
    assert actual.boxes == pytest.approx(expected.boxes, abs=0.05)
    # Only the tiles show the small squares, and only the full-image pass shows the large one whole.
    assert compute_pairwise_iou(squares, actual.boxes).max(axis=1).min() > 0.5
