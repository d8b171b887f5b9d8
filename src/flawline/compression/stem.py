"""The first convolution of an INT8 graph, rewritten for ONNX Runtime's fast kernel.

That kernel needs a multiple of four input channels, and an image has one or three. So four
adjacent pixels are packed into the channels of one, and the convolution computes two adjacent
outputs at once.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from flawline.models.backbone import PIXEL_MEAN, PIXEL_STD

_PACKED_PIXELS = 4
_PACKED_OUTPUTS = 2
_SUPPORTED_STEM = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
_TO_CHANNELS_FIRST = [0, 3, 1, 2]
_TO_CHANNELS_LAST = [0, 2, 3, 1]


def pack_stem(graph: onnx.GraphProto) -> None:
    """Rewrite the stem of `graph` in place, if it is a 3x3 convolution of stride 2 with a bias."""
    stem = next(node for node in graph.node if node.op_type == "Conv")
    attributes = {item.name: helper.get_attribute_value(item) for item in stem.attribute}
    has_bias = len(stem.input) == 3
    if not has_bias or any(attributes.get(key) != value for key, value in _SUPPORTED_STEM.items()):
        return
    producers = {name: node for node in graph.node for name in node.output}
    dequantize_input, dequantize_weight, dequantize_bias = (producers[name] for name in stem.input)
    quantize_output = next(node for node in graph.node if stem.output[0] in node.input)
    image_name = _find_uint8_image(dequantize_input, producers)
    out_channels, in_channels = _pack_parameters(graph, dequantize_weight, dequantize_bias)

    # The image's bytes serve directly as the quantized input.
    scale = np.array(1 / PIXEL_STD, np.float32)
    zero_point = np.array(PIXEL_MEAN, np.uint8)
    dequantize_input.input[:] = ["packed_input", *_add_initializers(graph, scale, zero_point)]
    del stem.attribute[:]
    stem.attribute.append(helper.make_attribute("strides", [2, 1]))
    stem.attribute.append(helper.make_attribute("pads", [1, 1, 1, 0]))
    output_name = quantize_output.output[0]
    quantize_output.output[0] = "packed_output"

    packed_shape, unpacked_shape = _add_initializers(
        graph,
        np.array([0, 0, -1, _PACKED_PIXELS * in_channels]),
        np.array([0, 0, -1, out_channels]),
    )
    packing_nodes = [
        helper.make_node("Reshape", [image_name, packed_shape], ["packed_input_nhwc"]),
        _make_transpose("packed_input_nhwc", "packed_input", _TO_CHANNELS_FIRST),
    ]
    unpacking_nodes = [  # ONNX Runtime computes with channels last, so it removes these transposes
        _make_transpose("packed_output", "packed_output_nhwc", _TO_CHANNELS_LAST),
        helper.make_node("Reshape", ["packed_output_nhwc", unpacked_shape], ["stem_output_nhwc"]),
        _make_transpose("stem_output_nhwc", output_name, _TO_CHANNELS_FIRST),
    ]
    nodes = list(graph.node)
    start = nodes.index(dequantize_input)
    end = nodes.index(quantize_output) + 1
    _replace_nodes(
        graph, [*nodes[:start], *packing_nodes, *nodes[start:end], *unpacking_nodes, *nodes[end:]]
    )


def _find_uint8_image(node: onnx.NodeProto, producers: dict[str, onnx.NodeProto]) -> str:
    """Return the name of the image upstream of `node`, before it is flattened and cast to float."""
    while node.op_type != "Cast":
        node = producers[node.input[0]]
    return producers[node.input[0]].input[0]


def _pack_parameters(
    graph: onnx.GraphProto, dequantize_weight: onnx.NodeProto, dequantize_bias: onnx.NodeProto
) -> tuple[int, int]:
    """Give the stem's two DequantizeLinear nodes their packed parameters.

    Returns the output and input channel counts of the unpacked stem.
    """
    weight, weight_scale, *weight_zero_point = _read_initializers(graph, dequantize_weight)
    bias, bias_scale, *bias_zero_point = _read_initializers(graph, dequantize_bias)
    per_channel = [np.tile(array, _PACKED_OUTPUTS) for array in (weight_scale, *weight_zero_point)]
    dequantize_weight.input[:] = _add_initializers(graph, _pack_weight(weight), *per_channel)
    # The bias scale must be the product of the weight scale and the new input scale.
    new_bias_scale = weight_scale / np.float32(PIXEL_STD)
    bias = np.rint(bias * bias_scale / new_bias_scale).astype(np.int32)
    per_channel = [
        np.tile(array, _PACKED_OUTPUTS) for array in (bias, new_bias_scale, *bias_zero_point)
    ]
    dequantize_bias.input[:] = _add_initializers(graph, *per_channel)
    return weight.shape[0], weight.shape[1]


def _pack_weight(weight: np.ndarray) -> np.ndarray:
    """Return `weight` (O, C, 3, 3) for RGB as (2 O, 4 C, 3, 2) for packed BGR pixels.

    The packed kernel spans pixels 0 to 7 of a row. Its two outputs are centred on pixels 4 and 6.
    """
    channels_last = weight[:, ::-1].transpose(0, 2, 3, 1)
    padded = np.concatenate(
        [np.pad(channels_last, [(0, 0), (0, 0), (start, 5 - start), (0, 0)]) for start in (3, 5)]
    )
    return np.ascontiguousarray(padded.reshape(len(padded), 3, 2, -1).transpose(0, 3, 1, 2))


def _make_transpose(input_name: str, output_name: str, permutation: list[int]) -> onnx.NodeProto:
    return helper.make_node("Transpose", [input_name], [output_name], perm=permutation)


def _read_initializers(graph: onnx.GraphProto, node: onnx.NodeProto) -> list[np.ndarray]:
    """Return the constant inputs of `node`, in order."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    return [numpy_helper.to_array(tensors[name]) for name in node.input if name in tensors]


def _add_initializers(graph: onnx.GraphProto, *arrays: np.ndarray) -> list[str]:
    """Add `arrays` to `graph` as constants, and return their names."""
    names = [f"stem_{len(graph.initializer) + index}" for index in range(len(arrays))]
    graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
    return names


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Replace the nodes of `graph` with those of `nodes` on which one of its outputs depends."""
    live_tensors = {output.name for output in graph.output}
    live_nodes = []
    for node in reversed(nodes):
        if live_tensors.intersection(node.output):
            live_tensors.update(node.input)
            live_nodes.append(node)
    del graph.node[:], graph.value_info[:]
    graph.node.extend(reversed(live_nodes))
