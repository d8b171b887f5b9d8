"""Check CUDA training against the CPU, and measure its throughput and its wait for data.

    PYTHONPATH=src python benchmarks/gpu.py

It needs only the packages that flawline.models and flawline.engine import. Its images are
generated.
"""

import copy
import time

import cv2
import numpy as np
import torch

from flawline.config.params import AugmentParams
from flawline.config.train import TrainParams
from flawline.data.preprocessed import PreprocessedSplit
from flawline.engine.batches import BatchDataset, EpochConfig
from flawline.engine.distributed_trainer import create_trainer
from flawline.engine.validation import validate_model
from flawline.models.detector import Detector
from flawline.models.model_with_loss import ModelWithLoss
from flawline.models.spec import DetectorSpec, Level
from flawline.structures.batch import Batch
from flawline.structures.geometry import InputGeometry
from flawline.structures.target import Target
from flawline.utils import console

LEVELS = [
    Level(stride=stride, prior=(3 * stride, 3 * stride), anchors=[(3 * stride, 3 * stride)])
    for stride in (8, 16, 32)
]
STEPS_PER_EPOCH = 64
DEFAULT_BATCH_SIZE = 16
DISTINCT_IMAGE_COUNT = 128
INPUT_SHAPES = [(192, 1), (352, 3), (640, 3)]  # side and channel count
FIRST_EPOCH = EpochConfig(1, ["plain"], [], AugmentParams())


def generate_split(image_count: int, side: int, channel_count: int) -> PreprocessedSplit:
    """Return noise images with one dark stain each. They repeat, which does not affect timing."""
    rng = np.random.default_rng(0)
    shape = (side, side) if channel_count == 1 else (side, side, channel_count)
    images, targets = [], []
    for _ in range(DISTINCT_IMAGE_COUNT):
        image = rng.integers(100, 140, shape, np.uint8)
        stain_size = rng.integers(side // 8, side // 3, 2)
        start = rng.integers(0, side - stain_size)
        (x0, y0), (x1, y1) = start, start + stain_size
        image[y0:y1, x0:x1] -= 50
        images.append(image)
        targets.append(Target(np.array([[x0, y0, x1, y1]], np.float32), np.zeros(1, np.int64)))
    repeat_count = image_count // DISTINCT_IMAGE_COUNT
    return PreprocessedSplit(
        images={"plain": images * repeat_count},
        targets=targets * repeat_count,
        sizes=[(side, side)] * image_count,
        geometry=InputGeometry((side, side)),
    )


def create_detector(channel_count: int) -> Detector:
    """Return the default model with seeded random weights."""
    torch.manual_seed(0)
    return Detector(DetectorSpec.from_params(TrainParams(), LEVELS, ["stain"], channel_count))


def train_detector(split: PreprocessedSplit, device: str) -> Detector:
    """Return the EMA model after 16 epochs on the grey images of `split`."""
    params = TrainParams(epochs=16, device=device)
    trainer = create_trainer(create_detector(1), split, AugmentParams(), params)
    for epoch in range(1, params.epochs + 1):
        trainer.run_epoch(epoch, ["plain"], [])
    return trainer.ema_model


def compute_gradient(model: Detector, batch: Batch, device: torch.device) -> torch.Tensor:
    """Return the flattened float32 gradient that a copy of `model` has on `batch`."""
    model_with_loss = ModelWithLoss(copy.deepcopy(model), TrainParams().loss).to(device).train()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        sum(model_with_loss(batch.to(device)).values()).backward()
    return torch.cat([parameter.grad.flatten().cpu() for parameter in model_with_loss.parameters()])


def check_against_cpu() -> None:
    """Exit with an error unless CUDA matches the CPU in mAP50 and in one batch's gradient."""
    split = generate_split(DISTINCT_IMAGE_COUNT, side=96, channel_count=1)
    cpu_model, gpu_model = train_detector(split, "cpu"), train_detector(split, "cuda")
    cpu_map50 = validate_model(cpu_model, split, "plain").map50
    gpu_map50 = validate_model(gpu_model, split, "plain").map50
    print(f"mAP50 after 128 steps: {cpu_map50:.3f} on the CPU, {gpu_map50:.3f} in mixed precision")

    batch = BatchDataset(split, DEFAULT_BATCH_SIZE, seed=0)[FIRST_EPOCH, 0]
    cpu_gradient = compute_gradient(cpu_model, batch, torch.device("cpu"))
    gpu_gradient = compute_gradient(cpu_model, batch, torch.device("cuda"))
    relative_error = (gpu_gradient - cpu_gradient).norm() / cpu_gradient.norm()
    print(f"Relative difference of one batch's gradients in float32: {relative_error:.1e}")
    if not (relative_error < 1e-2 and gpu_map50 > max(0.5, cpu_map50 - 0.05)):
        raise SystemExit("CUDA training does not match the CPU's.")


def measure_worker_throughput(side: int, channel_count: int) -> list[str]:
    """Return a table row with the images per second of one single-threaded loader worker."""
    cv2.setNumThreads(1)
    image_count = DEFAULT_BATCH_SIZE * STEPS_PER_EPOCH
    split = generate_split(image_count, side, channel_count)
    dataset = BatchDataset(split, DEFAULT_BATCH_SIZE, seed=0)
    start_time = time.perf_counter()
    for step in range(STEPS_PER_EPOCH):
        dataset[FIRST_EPOCH, step]
    throughput = image_count / (time.perf_counter() - start_time)
    return [f"{side}x{side}x{channel_count}", f"{throughput:.0f}"]


def measure_training_throughput(side: int, channel_count: int, batch_size: int) -> list[str]:
    """Return a table row with the GPU's images per second and its fraction of waiting time."""
    split = generate_split(STEPS_PER_EPOCH * batch_size, side, channel_count)
    params = TrainParams(batch_size=batch_size, device="cuda")
    trainer = create_trainer(create_detector(channel_count), split, AugmentParams(), params)
    trainer.run_epoch(1, ["plain"], [])  # starts the workers, and loads the kernels
    start_time = time.perf_counter()
    timed_epochs = [trainer.run_epoch(epoch, ["plain"], []) for epoch in (2, 3)]
    torch.cuda.synchronize()
    throughput = len(timed_epochs) * len(split.targets) / (time.perf_counter() - start_time)
    waiting_fraction = np.mean([metrics["waiting_share"] for metrics in timed_epochs])
    input_shape = f"{side}x{side}x{channel_count}"
    return [input_shape, str(batch_size), f"{throughput:.0f}", f"{waiting_fraction:.1%}"]


def main() -> None:
    worker_rows = [measure_worker_throughput(*shape) for shape in INPUT_SHAPES]
    console.print_table(["Input", "Images/s from one worker"], worker_rows)
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU.")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    check_against_cpu()
    training_rows = [
        measure_training_throughput(*shape, batch_size)
        for shape in INPUT_SHAPES
        for batch_size in (DEFAULT_BATCH_SIZE, 64)
    ]
    console.print_table(["Input", "Batch", "Images/s", "Waiting"], training_rows)


if __name__ == "__main__":
    main()
