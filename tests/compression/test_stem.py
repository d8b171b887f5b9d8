import numpy as np
import onnx
import pytest
import torch
from support.models import make_noise_batch, make_tiny_detector

from flawline.compression.channel_pruning import recalibrate_batch_norm
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.config.train import TrainParams
from flawline.inference.session import open_session


def compute_stem_output(model_file, image):
    """Return the input of the second convolution. This adds it to the file's outputs."""
    model = onnx.load(model_file)
    tensor_name = [node for node in model.graph.node if node.op_type == "Conv"][1].input[0]
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(tensor_name))
    onnx.save(model, model_file)
    return open_session(model_file).run([tensor_name], {"image": image.numpy()})[0]


@pytest.mark.parametrize("channels", [1, 3])
def test_the_packed_stem_matches_the_unpacked_stem(tmp_path, monkeypatch, channels):
    images = make_noise_batch(4, channels)
    images[0, 0, :2] = torch.tensor([[0], [255]])  # so that both quantize the pixels identically
    model = make_tiny_detector(channels, backbone=TrainParams().backbone)
    model = recalibrate_batch_norm(model, images)
    export_onnx(model, [images[:1], images[1:2, :32, :64]], tmp_path / "fp32")
    quantize_model(model, tmp_path / "fp32", images.numpy(), tmp_path / "packed")
    monkeypatch.setattr("flawline.compression.quantization.pack_stem", lambda graph: None)
    quantize_model(model, tmp_path / "fp32", images.numpy(), tmp_path / "unpacked")

    assert "packed_input" in {node.output[0] for node in onnx.load(tmp_path / "packed").graph.node}
    packed = compute_stem_output(tmp_path / "packed", images[:1])
    unpacked = compute_stem_output(tmp_path / "unpacked", images[:1])
    quantization_step = np.diff(np.unique(unpacked)).min()
    assert np.abs(packed - unpacked).max() <= 1.01 * quantization_step
    assert (packed == unpacked).mean() > 0.95
