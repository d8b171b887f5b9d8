"""GPTQ: rounding INT8 weights so that their errors cancel on real images.

The weights of an edge filter sum to zero. After independent rounding they no longer do, and the
filter responds to a part's brightness as strongly as to a low-contrast defect.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from flawline.inference.session import open_session

_MAX_QUANTIZED_WEIGHT = 64  # in ONNX Runtime's reduced range
_MAX_FILTER_LENGTH = 320  # longer filters lose little by rounding, and would take most of the time
_MAX_IMAGES = 32
_DAMPING = 1e-3  # relative to the inputs' mean square, for directions that the images do not span


def apply_gptq_rounding(graph: onnx.GraphProto, float_model_file: Path, images: np.ndarray) -> None:
    """Round the 2D convolutions' weights in the quantized `graph` again, in place.

    `float_model_file` is the model that `graph` was made from. `images` (N, H, W, C) calibrate.
    """
    float_model = onnx.load(float_model_file)
    float_weights = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in float_model.graph.initializer
    }
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    convs = [
        node
        for node in float_model.graph.node
        if node.op_type == "Conv"
        and f"{node.input[1]}_quantized" in initializers
        and float_weights[node.input[1]].ndim == 4
        and float_weights[node.input[1]][0].size <= _MAX_FILTER_LENGTH
    ]
    for name, hessian in _compute_hessians(float_model, convs, images[:_MAX_IMAGES]).items():
        scales = numpy_helper.to_array(initializers[f"{name}_scale"]).reshape(-1, 1, 1, 1)
        group_count, filter_length = hessian.shape[:2]
        filters = torch.tensor(float_weights[name] / scales).reshape(group_count, -1, filter_length)
        rounded = quantize_weights_gptq(filters, hessian).reshape(float_weights[name].shape)
        initializer = initializers[f"{name}_quantized"]
        initializer.CopyFrom(numpy_helper.from_array(rounded.numpy(), initializer.name))


def quantize_weights_gptq(filters: Tensor, hessian: Tensor) -> Tensor:
    """Return `filters` as int8. Each weight's rounding error is compensated by the later weights.

    `filters` is (groups, outputs, K), in quantization steps. `hessian` (groups, K, K) is the sum of
    the outer products of the filters' inputs.
    """
    filters = filters.double()
    hessian = hessian.double()
    filter_length = filters.shape[2]
    mean_square = hessian.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-12)  # 0 if a group is dead
    damped_hessian = hessian + _DAMPING * mean_square[:, None, None] * torch.eye(filter_length)
    cholesky = torch.linalg.cholesky(damped_hessian.inverse(), upper=True)
    compensation = cholesky / cholesky.diagonal(dim1=1, dim2=2)[..., None]
    for index in range(filter_length):
        weights = filters[..., index]
        errors = weights - weights.round().clamp(-_MAX_QUANTIZED_WEIGHT, _MAX_QUANTIZED_WEIGHT)
        filters = filters - errors[..., None] * compensation[:, None, index]
    return filters.round().to(torch.int8)


def _compute_hessians(
    model: onnx.ModelProto, convs: list[onnx.NodeProto], images: np.ndarray
) -> dict[str, Tensor]:
    """Return the summed outer products (groups, K, K) of each conv's input patches, by weight name.

    This adds the inputs of `convs` to the outputs of `model`.
    """
    input_names = sorted({conv.input[0] for conv in convs})
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, input_names))
    with tempfile.TemporaryDirectory() as temporary_directory:
        model_file = Path(temporary_directory, "instrumented.onnx")
        onnx.save(model, model_file)
        session = open_session(model_file, 1)  # more threads would busy-wait while torch runs
    hessians: defaultdict[str, Tensor] = defaultdict(lambda: torch.zeros((), dtype=torch.float64))
    for image in images:
        arrays = session.run(input_names, {"image": image[None]})
        inputs = dict(zip(input_names, arrays, strict=False))  # no names would return all outputs
        for conv in convs:
            attributes = {item.name: helper.get_attribute_value(item) for item in conv.attribute}
            patches = functional.unfold(
                torch.from_numpy(inputs[conv.input[0]]),
                kernel_size=attributes["kernel_shape"],
                dilation=attributes["dilations"],
                padding=attributes["pads"][:2],
                stride=attributes["strides"],
            ).unflatten(1, (attributes["group"], -1))
            hessians[conv.input[1]] = hessians[conv.input[1]] + (patches @ patches.mT).sum(0)
    return hessians
