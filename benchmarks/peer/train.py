"""Train Ultralytics, and store its detections after each epoch. Runs in the peer's environment.

python train.py DATA_YAML SIZE OUTPUT_DIRECTORY
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import timm
import torch
import yaml
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionTrainer, DetectionValidator
from ultralytics.nn import tasks
from ultralytics.utils import ROOT, torch_utils

EPOCH_COUNT = 40
BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


class Backbone(torch.nn.Module):
    """The pretrained timm model `name`, which returns its features at strides 8, 16 and 32."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.net = timm.create_model(
            name, pretrained=True, features_only=True, out_indices=(2, 3, 4)
        )

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        return self.net(images)


def write_hybrid_config(output_file: Path) -> None:
    """Write YOLO11n's model config, with its layers 0 to 8 replaced by Flawline's backbone."""
    config = yaml.safe_load((ROOT / "cfg/models/11/yolo11.yaml").read_text())
    channel_counts = timm.create_model(BACKBONE, features_only=True).feature_info.channels()[2:]
    index_layers = [[0, 1, "Index", [count, index]] for index, count in enumerate(channel_counts)]
    config["backbone"][:9] = [[-1, 1, "TorchVision", [channel_counts[-1], BACKBONE]], *index_layers]
    new_layer_indices = {-1: -1, 4: 1, 6: 2}  # four layers replace nine, so later ones shift by 5
    for layer in config["head"]:
        if isinstance(layer[0], list):
            layer[0] = [new_layer_indices.get(source, source - 5) for source in layer[0]]
    output_file.write_text(yaml.safe_dump(config))


class Trainer(DetectionTrainer):
    """Restores the backbone's pretrained batch-norm epsilon, which Ultralytics overwrites."""

    def get_model(self, *arguments, **options) -> torch.nn.Module:
        model = super().get_model(*arguments, **options)
        for backbone in (module for module in model.modules() if isinstance(module, Backbone)):
            for layer in backbone.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.eps = 1e-5
        return model


def install_detection_hook() -> list[np.ndarray]:
    """Patch the validator to record its detections, and return the list that it appends to.

    Each validated image adds an array (N, 7): image index, x0, y0, x1, y1, score and label.
    """
    detections = []
    original_update_metrics = DetectionValidator.update_metrics

    def update_metrics(validator, predictions, batch) -> None:
        for batch_index, prediction in enumerate(predictions):
            sample = validator._prepare_batch(batch_index, batch)
            boxes = validator.scale_preds(prediction, sample)["bboxes"]
            scores, labels = prediction["conf"], prediction["cls"]
            image_indices = torch.full_like(scores.float(), int(Path(sample["im_file"]).stem))
            rows = torch.column_stack([image_indices, boxes, scores, labels])
            detections.append(rows.cpu().numpy())
        original_update_metrics(validator, predictions, batch)

    DetectionValidator.update_metrics = update_metrics
    return detections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_file", type=Path)
    parser.add_argument("size", type=int)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--weights", help="COCO-trained yolo11n.pt")
    arguments = parser.parse_args()
    output_directory = arguments.output_directory.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    torch_utils.NUM_THREADS = len(os.sched_getaffinity(0))  # the default leaves one core idle
    tasks.TorchVision = Backbone
    config_file = output_directory / "yolo11n-hybrid.yaml"
    if not arguments.weights:
        write_hybrid_config(config_file)
    model = YOLO(arguments.weights or config_file)

    pending_detections = install_detection_hook()
    detections: dict[str, np.ndarray] = {}
    timestamps: list[float] = []  # the start of training, then the end of each epoch

    def store_detections(key: str) -> None:
        detections[key] = np.concatenate(pending_detections)
        pending_detections.clear()

    def record_epoch(_trainer) -> None:
        # There is one call more than EPOCH_COUNT, when the best epoch is validated again.
        timestamps.append(time.perf_counter())
        store_detections(f"val_{len(timestamps) - 1}")

    model.add_callback("on_train_start", lambda _trainer: timestamps.append(time.perf_counter()))
    model.add_callback("on_fit_epoch_end", record_epoch)
    options = {
        "data": str(arguments.data_file),
        "imgsz": arguments.size,
        "project": str(output_directory),
        "device": "cpu",
        "plots": False,
        "exist_ok": True,
    }
    model.train(trainer=Trainer, epochs=EPOCH_COUNT, cache=True, **options)
    model.val(split="test", **options)
    store_detections("test")
    np.savez_compressed(output_directory / "detections.npz", **detections)
    seconds = [timestamp - timestamps[0] for timestamp in timestamps[1 : EPOCH_COUNT + 1]]
    result = {"seconds": seconds, "size": arguments.size, "threads": torch.get_num_threads()}
    (output_directory / "training.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
