import numpy as np
import onnx
import pytest
import torch
from torch import nn

from flawline.compression.gptq import quantize_weights_gptq
from flawline.compression.quantization import quantize_graph
from flawline.inference.session import open_session

# The Hessians of uncorrelated inputs, and of identical inputs.
UNCORRELATED = torch.eye(3)
IDENTICAL = torch.ones(3, 3)


@pytest.mark.parametrize(
    ("weights", "hessian", "expected"),
    [
        ([0.4, 0.4, -0.8], UNCORRELATED, [0, 0, -1]),
        ([0.4, 0.4, -0.8], torch.zeros(3, 3), [0, 0, -1]),  # a dead channel
        ([0.4, 0.4, -0.8], IDENTICAL, [0, 1, -1]),  # 0.6 and -0.6 after the first: the sum stays 0
        ([0.45, 63.3, 64.0], IDENTICAL, [0, 64, 64]),
        ([63.4, 63.2, 64.0], IDENTICAL, [63, 63, 64]),  # 65 would overflow without VNNI
    ],
)
def test_later_weights_compensate_for_earlier_rounding_errors(weights, hessian, expected):
    assert quantize_weights_gptq(torch.tensor([[weights]]), hessian[None]).tolist() == [[expected]]


class EdgeFilterNetwork(nn.Module):
    """Zero-sum filters, followed by the other kinds of convolution that timm's backbones have."""

    def __init__(self):
        super().__init__()
        self.edge_conv = nn.Conv2d(1, 8, 5, stride=2)
        self.grouped_conv = nn.Conv2d(8, 8, 3, dilation=2, groups=4)
        self.conv1d = nn.Conv1d(8, 8, 1)
        self.edge_conv.weight.data -= self.edge_conv.weight.data.mean((2, 3), keepdim=True)
        self.edge_conv.bias.data.zero_()

    def forward(self, image):
        edges = self.edge_conv(image.float().permute(0, 3, 1, 2))
        return self.conv1d(self.grouped_conv(edges).flatten(2))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of the tracing exporter
def test_gptq_halves_the_error_on_low_contrast_images_of_varying_brightness(tmp_path, monkeypatch):
    torch.manual_seed(0)
    brightness = torch.linspace(60, 220, 8).reshape(-1, 1, 1, 1)
    images = (brightness + 3 * torch.randn(8, 32, 32, 1)).byte()
    model = EdgeFilterNetwork()
    # With the full range in the calibration data, the input's quantization step is one grey level.
    images[0, 0, 0] = 0
    images[-1, 0, 0] = 255
    torch.onnx.export(model, (images[:1],), tmp_path / "fp32", input_names=["image"], dynamo=False)

    def measure_int8_error(name):
        quantize_graph(tmp_path / "fp32", images.numpy(), tmp_path / name, {})
        session = open_session(tmp_path / name)
        outputs = [session.run(None, {"image": image[None]})[0] for image in images.numpy()]
        return np.abs(np.concatenate(outputs) - model(images).detach().numpy()).mean()

    gptq_error = measure_int8_error("gptq")
    monkeypatch.setattr("flawline.compression.quantization.apply_gptq_rounding", lambda *_: None)
    assert gptq_error < 0.5 * measure_int8_error("nearest")
    arrays = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "gptq").graph.initializer)
    assert max(np.abs(array).max() for array in arrays if array.dtype == np.int8) == 64
