"""Time the whole pipeline and each interface, in a new workspace.

    python benchmarks/pipeline.py [--images N] [options of flawline init]

Run it in the activated environment, on an otherwise idle Linux machine.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from flawline import Inspector
from flawline.config.files import load_params
from flawline.imaging.decode import read_image
from flawline.inference.inspect_files import find_images

BUNDLE_DIRECTORY = "artifacts/evaluate/model"
COMMAND_REPEAT_COUNT = 3
LATENCY_IMAGE_COUNT = 300


def time_command(command: list[str], workspace: Path) -> float:
    """Return the median duration of `command` in `workspace`, in seconds."""
    durations = []
    for _ in range(COMMAND_REPEAT_COUNT):
        start = time.perf_counter()
        subprocess.run(command, cwd=workspace, check=True, capture_output=True)
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def time_dvc_repro(workspace: Path) -> dict[str, float]:
    """Run `dvc repro`. Returns each stage's duration, the total and the peak memory, by label."""
    start_times = [("start-up", time.perf_counter())]
    with subprocess.Popen(
        ["dvc", "repro"], cwd=workspace, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            if match := re.match(r"Running stage '(\w+)'", line):
                start_times.append((match[1], time.perf_counter()))
    if process.returncode:
        raise SystemExit(process.returncode)
    start_times.append(("end", time.perf_counter()))
    return {
        **{f"{name} (s)": end - start for (name, start), (_, end) in pairwise(start_times)},
        "dvc repro (s)": start_times[-1][1] - start_times[0][1],
        "largest process (GiB)": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20,
    }


def measure_latency_ms(bundle_directory: Path, image_files: list[str], thread_count: int) -> float:
    """Return Inspector's median latency on a sample of `image_files`, without decoding."""
    inspector = Inspector.load(bundle_directory, thread_count)
    durations = []
    for image_file in image_files[:: max(1, len(image_files) // LATENCY_IMAGE_COUNT)]:
        image = read_image(Path(image_file))
        start = time.perf_counter()
        inspector(image)
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations)


def time_interfaces(workspace: Path) -> dict[str, float]:
    """Return the durations of the commands and of Inspector in a finished `workspace`, by label."""
    data = workspace / load_params(workspace / "params.yaml").ingest.data
    image_directory = str(data if data.is_dir() else workspace / "artifacts/ingest/sample")
    image_files, _ = find_images([image_directory])
    predict = ["flawline", "predict"]
    commands = {
        "second dvc repro": ["dvc", "repro"],
        "flawline --help": ["flawline", "--help"],
        "predict, 1 image": [*predict, BUNDLE_DIRECTORY, image_files[0]],
        "predict, 1 image, by alias": [*predict, "models:/flawline/1", image_files[0]],
        f"predict, {len(image_files)} images": [
            *predict,
            BUNDLE_DIRECTORY,
            image_directory,
            "--json",
        ],
    }
    timings = {
        f"{name} (s)": time_command(command, workspace) for name, command in commands.items()
    }
    for label, thread_count in (("all cores", 0), ("one thread", 1)):
        timings[f"Inspector, {label} (ms)"] = measure_latency_ms(
            workspace / BUNDLE_DIRECTORY, image_files, thread_count
        )
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, help="number of images in the synthetic sample")
    arguments, init_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        workspace = Path(temporary_directory)
        subprocess.run(["flawline", "init", workspace, *init_options], check=True)
        if arguments.images:
            (workspace / "sample.yaml").write_text(f"images: {arguments.images}\n")
        timings = time_dvc_repro(workspace) | time_interfaces(workspace)
        print(json.dumps(json.loads((workspace / "reports/metrics.json").read_bytes()), indent=2))
    for label, value in timings.items():
        print(f"{label:<36}{value:8.2f}")


if __name__ == "__main__":
    main()
