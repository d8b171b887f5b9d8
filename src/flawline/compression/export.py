"""ONNX export, with a parity check against torch."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from flawline.inference.session import open_session
from flawline.models.detector import Detector
from flawline.models.tta import FlipAxes, predict_with_flip_tta
from flawline.utils.errors import FlawlineError

_SCORE_TOLERANCE = {"rtol": 0.0, "atol": 1e-3}
# For the outputs in pixels. The relative term is for boxes that are far larger than the image.
_COORDINATE_TOLERANCE = {"rtol": 1e-3, "atol": 0.05}
# Where scores nearly tie, torch and ONNX Runtime may propose different regions.
_MIN_MATCHING_PROPOSAL_FRACTION = 0.5

_MAP_OUTPUTS = ("mask", "anomaly_map")  # the others have one row for each candidate

ImageOutputs = dict[str, np.ndarray]  # by output name, without a batch axis


class _ExportWrapper(nn.Module):
    """The graph of a bundle: a uint8 image in, and the outputs in `model.output_names` out."""

    def __init__(self, model: Detector, tta_flips: Sequence[FlipAxes] = ()) -> None:
        super().__init__()
        self.model = model
        self.tta_flips = tta_flips

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        if not self.tta_flips:
            return self.model.forward_export(image)
        averaged = predict_with_flip_tta(self.model, image, self.tta_flips)
        output = self.model.apply_anomaly_model(image, averaged)
        return {name: getattr(output, name) for name in self.model.output_names}


def get_initializer_names(model: Detector) -> dict[Tensor, str]:
    """Return the name that `export_onnx` gives each parameter of `model` in the graph.

    A convolution that is followed by batch norm is folded with it, and loses this name.
    """
    return {parameter: name for name, parameter in _ExportWrapper(model).named_parameters()}


def export_onnx(
    model: Detector, examples: Sequence[Tensor], path: Path, tta_flips: Sequence[FlipAxes] = ()
) -> None:
    """Write `model` to `path` as ONNX, and check its parity with torch on `examples`.

    `examples` are real inputs (1, H, W, C). If their sizes differ, the graph accepts any height and
    width. With `tta_flips`, the graph averages its outputs over those flips.
    """
    output_names = model.output_names
    dynamic_axes = None
    if len({example.shape for example in examples}) > 1:
        dynamic_axes = {"image": {1: "height", 2: "width"}}
        for name in output_names:
            is_map = name in _MAP_OUTPUTS
            dynamic_axes[name] = (
                {1: f"{name}_rows", 2: f"{name}_columns"} if is_map else {1: "cells"}
            )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the values that tracing turns into constants
        torch.onnx.export(
            _ExportWrapper(model, tta_flips).eval(),
            (examples[0],),
            path,
            input_names=["image"],
            output_names=output_names,
            dynamic_axes=dynamic_axes,
            opset_version=17,
            dynamo=False,  # the tracer is several times as fast on a graph this simple
        )
    check_parity(model, examples, path, tta_flips)


@torch.no_grad()
def check_parity(
    model: Detector, examples: Sequence[Tensor], path: Path, tta_flips: Sequence[FlipAxes] = ()
) -> None:
    """Raise FlawlineError unless the ONNX file `path` matches `model` on each of `examples`."""
    session = open_session(path)
    output_names = model.output_names
    wrapper = _ExportWrapper(model, tta_flips)
    for example in examples:
        arrays = session.run(output_names, {"image": example.numpy()})
        actual = {name: array[0] for name, array in zip(output_names, arrays, strict=True)}
        expected = {name: tensor[0].numpy() for name, tensor in wrapper(example).items()}
        if model.head.capabilities.uses_proposals:
            actual = _reorder_proposals(actual, expected)
            is_padding = ~expected["scores"].any(axis=1)
            matches = [_compare_rows(actual, expected, name) for name in output_names]
            is_match = np.all(matches, axis=0)[~is_padding]
            min_fraction = _MIN_MATCHING_PROPOSAL_FRACTION
        else:
            is_match = np.concatenate(
                [_compare_rows(actual, expected, name) for name in output_names]
            )
            min_fraction = 1.0
        if is_match.size and is_match.mean() < min_fraction:
            differences = ", ".join(
                f"{name} by {np.abs(actual[name] - expected[name]).max():.2g}"
                f" (tolerance {_get_tolerance(name)['atol']:g})"
                for name in output_names
            )
            raise FlawlineError(
                f"The ONNX export of {model.spec.backbone} does not match torch. The outputs "
                f"differ: {differences}. Choose another train.backbone."
            )


def _reorder_proposals(actual: ImageOutputs, expected: ImageOutputs) -> ImageOutputs:
    """Return, for each candidate of `expected`, the candidate of `actual` with the nearest box."""
    nearest = np.abs(expected["boxes"][:, None] - actual["boxes"]).sum(axis=2).argmin(axis=1)
    return {name: array[nearest] for name, array in actual.items()}


def _compare_rows(actual: ImageOutputs, expected: ImageOutputs, name: str) -> np.ndarray:
    """Return the mask of the rows of the output `name` that are within its tolerance."""
    tolerance = _get_tolerance(name)
    is_close = np.isclose(actual[name], expected[name], tolerance["rtol"], tolerance["atol"])
    return np.asarray(is_close.all(axis=1))


def _get_tolerance(output_name: str) -> dict[str, float]:
    is_score = output_name == "scores" or output_name in _MAP_OUTPUTS
    return _SCORE_TOLERANCE if is_score else _COORDINATE_TOLERANCE
