import numpy as np
import onnx
import pytest
import torch
from support.models import make_noise_batch, make_small_detector

from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_graph, quantize_model
from flawline.inference.session import open_session
from flawline.models.weights import load_detector
from flawline.postprocess.nms import MIN_SCORE

MIN_INT8_SCORE = 1 / (1 + np.exp(8))  # the distance head's quantized logits saturate at -8


def run_model(model_file, images):
    """Return the boxes (N, A, 4) and scores (N, A, C) of the ONNX model for `images`."""
    session = open_session(model_file)
    outputs = [session.run(["boxes", "scores"], {"image": image[None]}) for image in images]
    return map(np.concatenate, zip(*outputs, strict=True))


@pytest.mark.parametrize("quantizes_head", [False, True])
def test_int8_is_smaller_and_matches_fp32_on_unseen_images(
    tmp_path, workspace, bundle, quantizes_head
):
    train_images, val_images = (
        np.load(workspace / f"artifacts/enhance/{split}-plain.npy").reshape(-1, 96, 96, 1)
        for split in ("train", "val")
    )
    fp32_file, int8_file = tmp_path / "fp32", tmp_path / "int8"
    model = load_detector(bundle / "weights.safetensors")
    export_onnx(model, [torch.tensor(train_images[:1])], fp32_file)
    if quantizes_head:
        quantize_model(model, fp32_file, train_images, int8_file)
    else:
        quantize_graph(fp32_file, train_images, int8_file, {})
    assert int8_file.stat().st_size < 0.4 * fp32_file.stat().st_size
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(int8_file).graph.node}

    fp32_boxes, fp32_scores = run_model(fp32_file, val_images)
    int8_boxes, int8_scores = run_model(int8_file, val_images)
    assert (len(np.unique(int8_scores)) <= 256) == quantizes_head
    assert int8_scores.min() < MIN_SCORE

    # The order of the scores decides the verdicts, and must hold over their whole range.
    # Below 1e-6, ONNX Runtime's sigmoid is inexact, and on some CPUs exactly 0.
    min_score = MIN_INT8_SCORE if quantizes_head else 1e-6
    log_scores = [
        np.log(scores.clip(min_score, 1)).ravel() for scores in (fp32_scores, int8_scores)
    ]
    assert np.corrcoef(*log_scores)[0, 1] > 0.99
    is_candidate = fp32_scores > MIN_SCORE
    score_errors = np.abs(int8_scores - fp32_scores)[is_candidate]
    assert score_errors.mean() < 0.15 * fp32_scores[is_candidate].mean()
    top_indices = fp32_scores.max(axis=2).ravel().argsort()[-50:]
    box_errors = np.abs(int8_boxes - fp32_boxes).reshape(-1, 4)[top_indices]
    assert box_errors.mean() < 1  # pixels


@pytest.mark.parametrize(
    ("recipe", "expected_layers"),
    [("default", ["box_pred", "cls_pred"]), ("yolov3", [])],
)
def test_only_the_declared_head_layers_are_quantized(tmp_path, recipe, expected_layers):
    overlay = {"train": {"loss": {"box": "kl"}}, "anchors": {"strides": [8]}}
    model = make_small_detector(recipe, overlay)
    for parameter in model.head.parameters():  # the exporter would merge identical weights
        parameter.data.normal_(std=0.1)
    images = make_noise_batch()
    export_onnx(model, [images[:1]], tmp_path / "fp32")
    quantize_model(model, tmp_path / "fp32", images.numpy(), tmp_path / "int8")
    int8_weight_names = [
        tensor.name
        for tensor in onnx.load(tmp_path / "int8").graph.initializer
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4
    ]
    assert int8_weight_names
    assert sorted(name for name in int8_weight_names if name.startswith("model.head.")) == [
        f"model.head.{layer}.8.weight_quantized" for layer in expected_layers
    ]
