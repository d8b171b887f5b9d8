"""Compare Flawline with Ultralytics on one data set, with the same cores, splits and metrics.

    make bench DATA=DIRECTORY SIZE=224

The peer's training is cached in the --home directory. Run it on an otherwise idle Linux machine.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import peer_latency
import torch
from matplotlib.figure import Figure
from peer_training import evaluate_peer_detections, run_peer_script, write_yolo_dataset
from pipeline import BUNDLE_DIRECTORY, time_dvc_repro

from flawline import Inspector
from flawline.compression.export import export_onnx
from flawline.data.dataset import Dataset
from flawline.evaluation.predictions import predict_split
from flawline.imaging.preprocess import convert_to_batch
from flawline.inference.bundle import WEIGHTS_FILE, Manifest
from flawline.models.weights import load_detector
from flawline.postprocess.tiles import crop_tile
from flawline.structures.geometry import SIZE_DIVISOR, Size, get_image_size
from flawline.structures.records import read_records
from flawline.utils import console

Metrics = dict[str, float]
TrainingCurve = list[Metrics]  # seconds, val_map50 and val_map50_95 of each validated epoch
InferenceFunction = Callable[[np.ndarray], object]
Latencies = dict[str, list[float]]  # by model, the median milliseconds of each round

ROUND_COUNT = 7
IMAGES_PER_ROUND = 60


def evaluate_peer(peer_directory: Path, dataset: Dataset) -> tuple[TrainingCurve, Metrics]:
    """Return the training curve and the test metrics of the peer's run in `peer_directory`."""
    elapsed_seconds = json.loads((peer_directory / "training.json").read_text())["seconds"]
    detections = np.load(peer_directory / "detections.npz")
    curve = []
    for epoch, seconds in enumerate(elapsed_seconds, 1):
        metrics = evaluate_peer_detections(detections[f"val_{epoch}"], dataset, "val")
        curve.append(
            {"seconds": seconds, "val_map50": metrics.map50, "val_map50_95": metrics.map50_95}
        )
    test_metrics = evaluate_peer_detections(detections["test"], dataset, "test")
    return curve, {"map50": test_metrics.map50, "map50_95": test_metrics.map50_95}


def export_unpruned_model(bundle_directory: Path, image: np.ndarray, output_file: Path) -> None:
    """Export the bundle's trained weights as float32 ONNX, with `image` as the example input."""
    resized_image = Manifest.read(bundle_directory).preprocessing(image)
    padded_image = crop_tile(resized_image, np.array([0, 0, *get_image_size(resized_image)]))
    examples = [
        torch.tensor(convert_to_batch(example[None]))
        for example in (padded_image, padded_image[:SIZE_DIVISOR, :SIZE_DIVISOR])
    ]
    export_onnx(load_detector(bundle_directory / WEIGHTS_FILE), examples, output_file)


def load_models(
    peer_directory: Path,
    bundle_directory: Path,
    unpruned_file: Path,
    calibration_images: list[np.ndarray],
    peer_input_size: Size,
) -> dict[str, InferenceFunction]:
    """Return every model to be timed, on one thread and on all cores, by label."""
    float_files = [peer_directory / f"{name}.onnx" for name in ("yolo11n", "yolo26n")]
    int8_files = [
        peer_latency.quantize_model(path, calibration_images, peer_input_size)
        for path in float_files
    ]
    models: dict[str, InferenceFunction] = {}
    for thread_count, label in ((1, "one thread"), (0, "all cores")):
        models[f"Flawline, {label}"] = Inspector.load(bundle_directory, thread_count)
        models[f"Flawline unpruned, {label}"] = Inspector(
            unpruned_file, Manifest.read(bundle_directory), thread_count
        )
        for path in float_files + int8_files:
            models[f"{path.stem}, {label}"] = peer_latency.create_detector(
                path, peer_input_size, thread_count
            )
    return models


def measure_latencies(models: dict[str, InferenceFunction], images: list[np.ndarray]) -> Latencies:
    """Time `models` on `images` in interleaved rounds, so that background load affects all."""
    latencies: Latencies = {label: [] for label in models}
    for _ in range(ROUND_COUNT):
        for label, model in models.items():
            time.sleep(0.1)  # until the previous model's threads stop busy-waiting
            durations = []
            for image in images:
                start = time.perf_counter()
                model(image)
                durations.append(time.perf_counter() - start)
            latencies[label].append(1000 * statistics.median(durations))
    return latencies


def plot_training_curves(curves: dict[str, TrainingCurve], output_file: Path) -> None:
    """Plot validation mAP50 and mAP50-95 against training time, one line for each of `curves`."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    titles = {"val_map50": "validation mAP50", "val_map50_95": "validation mAP50-95"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for label, curve in curves.items():
            minutes = [row["seconds"] / 60 for row in curve]
            axes.plot(minutes, [row[key] for row in curve], ".-", label=label)
        axes.set(xlabel="training time (min)", ylabel=title, xlim=(0, None), ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        axes.legend(frameon=False)
    figure.savefig(output_file, dpi=110)


def format_comparison(value: float | None, peer_value: float, digits: int) -> list[str]:
    """Return the table cells of `value`, `peer_value` and their ratio. None is shown as "never"."""
    if value is None:
        return ["never", f"{peer_value:.{digits}f}", ""]
    return [f"{value:.{digits}f}", f"{peer_value:.{digits}f}", f"{value / peer_value:.2f}"]


def print_comparison(
    curves: dict[str, TrainingCurve],
    test_metrics: Metrics,
    peer_test_metrics: Metrics,
    latencies: Latencies,
) -> None:
    """Print the time to the peer's final accuracy, the test accuracy and the latencies."""
    peer_last_epoch = curves["Ultralytics"][-1]
    rows = []
    for key, name in (("map50", "mAP50"), ("map50_95", "mAP50-95")):
        target = peer_last_epoch[f"val_{key}"]
        seconds_to_target = next(
            (row["seconds"] for row in curves["Flawline"] if row[f"val_{key}"] >= target), None
        )
        time_cells = format_comparison(seconds_to_target, peer_last_epoch["seconds"], 0)
        rows.append([f"Seconds to validation {name} {target:.3f}", *time_cells])
        test_cells = format_comparison(test_metrics[key], peer_test_metrics[key], 3)
        rows.append([f"Test {name}", *test_cells])
    medians = {label: statistics.median(rounds) for label, rounds in latencies.items()}
    min_latency = min(ms for label, ms in medians.items() if label.startswith("Flawline,"))
    peer_min_latency = min(ms for label, ms in medians.items() if not label.startswith("Flawline"))
    rows.append(["Lowest latency, ms", *format_comparison(min_latency, peer_min_latency, 2)])
    console.print_table(["", "Flawline", "Ultralytics", "Ratio"], rows)
    console.print_table(
        ["Latency, ms", "Median", "Fastest round", "Slowest round"],
        [
            [label, *(f"{ms:.2f}" for ms in (medians[label], min(rounds), max(rounds)))]
            for label, rounds in latencies.items()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="data set directory")
    parser.add_argument("--size", type=int, required=True, help="the peer's imgsz")
    parser.add_argument("--peer-python", type=Path, required=True, help="Python with Ultralytics")
    parser.add_argument("--peer-weights", type=Path, help="COCO-trained yolo11n.pt")
    parser.add_argument("--home", type=Path, default=Path(".bench"), help="directory of all runs")
    arguments, init_options = parser.parse_known_args()
    home_directory = arguments.home.resolve()
    python = arguments.peer_python
    peer_weights = arguments.peer_weights

    workspace = home_directory / "-".join([arguments.data.name, *init_options]).replace("/", "_")
    if not workspace.exists():
        command = ["flawline", "init", workspace, "--data", arguments.data, *init_options]
        subprocess.run(command, check=True)
    stage_timings = time_dvc_repro(workspace)
    ingest_directory = workspace / "artifacts/ingest"
    dataset = Dataset(ingest_directory)
    stage_records = read_records(workspace / "artifacts/prune")

    # Workspaces with the same data share the peer's runs.
    cache_directory = home_directory / stage_records["ingest"].tags["data_hash"][:12]
    data_file = write_yolo_dataset(ingest_directory, cache_directory / "yolo")
    peer_directory = cache_directory / f"{'coco' if peer_weights else 'hybrid'}-{arguments.size}"
    if not (peer_directory / "training.json").exists():
        options = ["--weights", peer_weights] if peer_weights else []
        run_peer_script(
            python, home_directory, "train.py", data_file, arguments.size, peer_directory, *options
        )
    test_records = dataset.get_records("test")
    step = max(1, len(test_records) // IMAGES_PER_ROUND)
    images = [dataset.read_image(record) for record in test_records[::step]]
    peer_input_size = peer_latency.compute_input_size(images, arguments.size)
    if not (peer_directory / "yolo26n.onnx").exists():
        run_peer_script(
            python, home_directory, "export.py", data_file, *peer_input_size, peer_directory
        )

    bundle_directory = workspace / BUNDLE_DIRECTORY
    unpruned_file = workspace / "artifacts/unpruned.onnx"
    export_unpruned_model(bundle_directory, images[0], unpruned_file)
    latencies = measure_latencies(
        load_models(peer_directory, bundle_directory, unpruned_file, images, peer_input_size),
        images,
    )
    peer_curve, peer_test_metrics = evaluate_peer(peer_directory, dataset)
    curves = {
        "Flawline": [row for row in stage_records["train"].history if "val_map50" in row],
        "Ultralytics": peer_curve,
    }
    test_metrics = json.loads((workspace / "reports/metrics.json").read_text())
    print_comparison(curves, test_metrics, peer_test_metrics, latencies)

    unpruned_inspector = Inspector(unpruned_file, Manifest.read(bundle_directory))
    unpruned_metrics = predict_split(unpruned_inspector, dataset, test_records).metrics
    console.stdout.print(f"Test mAP50 of the unpruned float32 export: {unpruned_metrics.map50:.3f}")
    console.print_table(
        ["This run", ""], [[label, f"{value:.1f}"] for label, value in stage_timings.items()]
    )
    plot_file = workspace / "reports/side_by_side.png"
    plot_training_curves(curves, plot_file)
    console.stdout.print(f"Plot: {plot_file}")


if __name__ == "__main__":
    main()
