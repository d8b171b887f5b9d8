"""Bundles with hand-made ONNX graphs, which need no training."""

import numpy as np
import onnx

from flawline.imaging.preprocess import Preprocessing
from flawline.inference.bundle import MODEL_FILE, Manifest
from flawline.structures.geometry import InputGeometry

# The logit of a cell rises linearly with its mean level, from -7 at black to 3 at white.
_ANOMALY_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
anomaly (uint8[1, height, width, 1] image) => (float[1, rows, columns] anomaly_map)
<float gain = {0.039215686}, float bias = {-7.0}, int64[1] channel_axis = {1}>
{
    levels = Cast<to = 1>(image)
    planes = Transpose<perm = [0, 3, 1, 2]>(levels)
    means = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(planes)
    scaled = Mul(means, gain)
    logits = Add(scaled, bias)
    scores = Sigmoid(logits)
    anomaly_map = Squeeze(scores, channel_axis)
}
"""


def write_anomaly_bundle(directory, **fields):
    """Write a bundle that detects bright regions at half scale, with the Manifest `fields`."""
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(_ANOMALY_GRAPH), directory / MODEL_FILE)
    preprocessing = Preprocessing(InputGeometry((128, 64)), 1)
    Manifest(["anomaly"], preprocessing, 0.5, 0.5, anomaly_label=0, **fields).write(directory)
    return directory


def make_image(level=0, seed=0):
    """Return a dark 256x128 image, with the box (32, 32, 160, 64) at `level`.

    Images of different `seed` differ in one pixel.
    """
    image = np.zeros((128, 256), np.uint8)
    image[32:64, 32:160] = level
    image[-1, -1] = seed
    return image


def compute_score(level):
    """Return the score of `make_image(level)`."""
    return 1 / (1 + np.exp(7 - level * 10 / 255))
