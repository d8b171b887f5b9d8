"""Static INT8 quantization."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from flawline.compression.export import get_initializer_names
from flawline.compression.gptq import apply_gptq_rounding
from flawline.compression.stem import pack_stem
from flawline.models.detector import Detector


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        image = next(self._images, None)
        return None if image is None else {"image": image[None]}


def quantize_model(
    model: Detector, source_file: Path, calibration_images: np.ndarray, output_file: Path
) -> None:
    """Write the INT8 version of `source_file`, an export of `model` or of a pruned copy of it.

    Of the head's output layers, only those in `head.get_quantized_layers()` are quantized.
    `calibration_images` (N, H, W, C), from the train split, set the ranges of the activations.
    """
    initializer_names = get_initializer_names(model)
    output_ranges = {
        initializer_names[layer.conv.weight]: layer.output_range
        for layer in model.head.get_quantized_layers()
    }
    quantize_graph(source_file, calibration_images, output_file, output_ranges)


def quantize_graph(
    source_file: Path,
    calibration_images: np.ndarray,
    output_file: Path,
    output_ranges: Mapping[str, tuple[float, float] | None],
) -> None:
    """Quantize the hidden layers of the ONNX model `source_file`, and write it to `output_file`.

    The keys of `output_ranges` are the weight names of further convolutions to quantize. Each value
    is the minimum and maximum of that convolution's output, or None to calibrate them.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        folded_file = Path(temporary_directory, "folded.onnx")
        quantization.quant_pre_process(source_file, folded_file, skip_symbolic_shape=True)
        graph = onnx.load(folded_file).graph
        output_convs = [
            node for node in graph.node if node.op_type == "Conv" and node.input[1] in output_ranges
        ]
        overrides = {
            conv.output[0]: [{"rmin": np.float32(limits[0]), "rmax": np.float32(limits[1])}]
            for conv in output_convs
            if (limits := output_ranges[conv.input[1]])
        }
        quantization.quantize_static(
            folded_file,
            output_file,
            _CalibrationReader(calibration_images),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            # With 8-bit weights, sums overflow on CPUs without VNNI. The computer on the line would
            # then give different results from the one that validated the model.
            reduce_range=True,
            nodes_to_quantize=[node.name for node in _find_hidden_nodes(graph) + output_convs],
            extra_options={"TensorQuantOverrides": overrides},
        )
        quantized_model = onnx.load(output_file)
        apply_gptq_rounding(quantized_model.graph, folded_file, calibration_images)
    pack_stem(quantized_model.graph)
    onnx.save(quantized_model, output_file)


def _find_hidden_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Return the nodes from the first convolution up to the last ones, which are excluded.

    The nodes after those compute scores and coordinates, which need float32.
    """
    downstream_of_conv: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or downstream_of_conv.intersection(node.input):
            downstream_of_conv.update(node.output)
    upstream_of_conv: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or upstream_of_conv.intersection(node.output):
            # The sampling grid of a deformable convolution consists of coordinates too.
            upstream_of_conv.update(node.input[:1] if node.op_type == "GridSample" else node.input)
    hidden_tensors = downstream_of_conv & upstream_of_conv
    return [node for node in graph.node if hidden_tensors.intersection(node.output)]
