"""Running Ultralytics on ingest's images and splits, and evaluating it with Flawline's metrics."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import matplotlib
import numpy as np

from flawline.data.dataset import IMAGES_FILE, SPLITS, Dataset, Split
from flawline.evaluation.average_precision import DetectionMetrics, evaluate_detections
from flawline.structures.prediction import Prediction
from flawline.utils.parallel import count_usable_cores

PEER_SCRIPT_DIRECTORY = Path(__file__).with_name("peer")


def write_yolo_dataset(ingest_directory: Path, output_directory: Path) -> Path:
    """Write the ingested data set in YOLO format, and return the path of its `data.yaml`.

    Images are not re-encoded. Each is named by its index in its split.
    """
    dataset = Dataset(ingest_directory)
    packed_images = (ingest_directory / IMAGES_FILE).read_bytes()
    for split in SPLITS:
        image_directory = output_directory / "images" / split
        label_directory = output_directory / "labels" / split
        image_directory.mkdir(parents=True, exist_ok=True)
        label_directory.mkdir(parents=True, exist_ok=True)
        for index, record in enumerate(dataset.get_records(split)):
            image_file = image_directory / f"{index}{Path(record.name).suffix}"
            image_file.write_bytes(packed_images[record.offset : record.offset + record.length])
            normalized_boxes = record.get_target((1, 1)).boxes.tolist()
            lines = [
                f"{label} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
                for label, (x0, y0, x1, y1) in zip(record.labels, normalized_boxes, strict=True)
            ]
            (label_directory / f"{index}.txt").write_text("".join(lines))
    config = {
        **{str(split): f"images/{split}" for split in SPLITS},
        "path": str(output_directory.resolve()),
        "names": dataset.index.classes,
    }
    data_file = output_directory / "data.yaml"
    data_file.write_text(json.dumps(config))
    return data_file


def run_peer_script(python: Path, home_directory: Path, script: str, *arguments: object) -> None:
    """Run `peer/<script>` with the interpreter `python`, and its settings in `home_directory`.

    Telemetry, automatic installs and downloads are disabled, except the backbone's download.
    """
    settings_directory = home_directory.resolve() / "Ultralytics"
    settings_directory.mkdir(parents=True, exist_ok=True)
    font_file = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copyfile(font_file, settings_directory / "Arial.ttf")
    environment = os.environ | {
        "YOLO_CONFIG_DIR": str(settings_directory.parent),
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "false",
        "OMP_NUM_THREADS": str(count_usable_cores()),
        # As in Flawline's trainer. Without these, page faults take much of the peer's time.
        "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    }
    disable_telemetry = "from ultralytics import settings; settings.update(sync=False)"
    subprocess.run([python, "-c", disable_telemetry], env=environment, check=True)
    script_file = PEER_SCRIPT_DIRECTORY / script
    subprocess.run([python, script_file, *map(str, arguments)], env=environment, check=True)


def evaluate_peer_detections(
    detections: np.ndarray, dataset: Dataset, split: Split
) -> DetectionMetrics:
    """Return the metrics of the peer's `detections` on `split`.

    `detections` is (N, 7): image index, x0, y0, x1, y1, score and label, from `peer/train.py`.
    """
    records = dataset.get_records(split)
    rows_by_image = [detections[detections[:, 0] == index] for index in range(len(records))]
    predictions = [
        Prediction(boxes=rows[:, 1:5], labels=rows[:, 6].astype(int), scores=rows[:, 5])
        for rows in rows_by_image
    ]
    targets = [record.get_target() for record in records]
    return evaluate_detections(targets, predictions, dataset.index.classes)
