"""Export untrained YOLO11n and YOLO26n to ONNX, for timing. Runs in the peer's environment.

python export.py DATA_YAML WIDTH HEIGHT OUTPUT_DIRECTORY
"""

import argparse
import json
import os
from pathlib import Path

import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel


def export_model(name: str, class_count: int, width: int, height: int) -> None:
    """Write `<name>.onnx`, with random weights, into the working directory."""
    model = YOLO(f"{name}.yaml")
    network = DetectionModel(f"{name}.yaml", nc=class_count, verbose=False)
    network.args = model.model.args
    network.task = "detect"
    # Set the batch-norm statistics from one batch. Otherwise an untrained network's activations
    # vanish, and neither its INT8 ranges nor its timings are realistic.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(torch.rand(4, 3, height, width))
    model.model = network.eval()
    model.export(format="onnx", imgsz=(height, width), device="cpu", opset=17)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_file", type=Path)
    parser.add_argument("width", type=int)
    parser.add_argument("height", type=int)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    class_count = len(json.loads(arguments.data_file.read_text())["names"])
    os.chdir(arguments.output_directory)
    for name in ("yolo11n", "yolo26n"):
        export_model(name, class_count, arguments.width, arguments.height)


if __name__ == "__main__":
    main()
