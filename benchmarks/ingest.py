"""Throughput of ingest and enhance, relative to OpenCV decoding alone on the same cores.

    python benchmarks/ingest.py DATA

Run it in the activated environment, on an otherwise idle Linux machine.
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from flawline.data.dataset import Dataset
from flawline.utils.parallel import count_usable_cores


def measure_decoding(files: list[Path]) -> float:
    """Return the seconds that decoding `files` takes with one thread per core."""

    def decode_files(shard: list[Path]) -> None:
        for file in shard:
            cv2.imread(str(file), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)

    core_count = count_usable_cores()
    start = time.perf_counter()
    with ThreadPoolExecutor(core_count) as pool:
        list(pool.map(decode_files, [files[index::core_count] for index in range(core_count)]))
    return time.perf_counter() - start


def measure_stage(stage: str, workspace: Path) -> tuple[float, float]:
    """Run `stage`. Returns its seconds, including start-up, and its peak memory in GiB."""
    start = time.perf_counter()
    process = subprocess.Popen(["flawline", stage], cwd=workspace, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`flawline {stage}` failed with wait status {status}.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data
    with tempfile.TemporaryDirectory() as temporary_directory:
        workspace = Path(temporary_directory)
        subprocess.run(
            ["flawline", "init", temporary_directory, "--data", data_directory],
            check=True,
            capture_output=True,
        )
        for stage, splits in (("ingest", {"train", "val", "test"}), ("enhance", {"train", "val"})):
            seconds, peak_gib = measure_stage(stage, workspace)
            records = Dataset(workspace / "artifacts/ingest").index.records
            files = [data_directory / record.name for record in records if record.split in splits]
            decode_seconds = measure_decoding(files)
            print(
                f"{stage}: {len(files)} images in {seconds:.1f} s and {peak_gib:.2f} GiB; "
                f"decoding alone takes {decode_seconds:.1f} s, so the stage runs at "
                f"{decode_seconds / seconds:.2f} of its rate"
            )


if __name__ == "__main__":
    main()
