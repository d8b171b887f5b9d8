"""Measure the latency overhead of HTTP, and the throughput of 16 clients during a promotion.

    python benchmarks/serving.py WORKSPACE IMAGE [--seconds 60]

WORKSPACE must have completed `dvc repro`, and is only read. Run it on an otherwise idle machine.
"""

import argparse
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

from flawline import Inspector
from flawline.inference.bundle import Manifest

HOST = "127.0.0.1"
CLIENT_COUNT = 16
WARMUP_CALL_COUNT = 100
TIMED_CALL_COUNT = 1000
MEMORY_SAMPLE_COUNT = 6


def measure_latency_ms(function: Callable[[], object]) -> float:
    """Return the median duration of `function()` after a warm-up."""
    durations = []
    for _ in range(WARMUP_CALL_COUNT + TIMED_CALL_COUNT):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return 1000 * statistics.median(durations[WARMUP_CALL_COUNT:])


def send_request(connection: HTTPConnection, path: str, body: bytes | None = None) -> bytes:
    """POST `body` to `path`, or GET it without one. Returns the response's body."""
    connection.request("POST" if body else "GET", path, body)
    return connection.getresponse().read()


def get_server_memory_mb(port: int) -> float:
    """Return the resident memory of the server on `port`, from its Prometheus metrics."""
    metrics = send_request(HTTPConnection(HOST, port), "/metrics").decode()
    return float(re.findall(r"^process_resident_memory_bytes (.+)", metrics, re.M)[0]) / 1e6


def wait_for_server(server: subprocess.Popen[bytes], port: int) -> None:
    """Block until `server` responds on `port` or exits."""
    while server.poll() is None:
        with suppress(ConnectionError):
            get_server_memory_mb(port)
            return
        time.sleep(0.2)


def run_flawline(*arguments: str) -> None:
    """Run the `flawline` command in the working directory, and discard its stdout."""
    subprocess.run(["flawline", *arguments], check=True, stdout=subprocess.DEVNULL)


def register_two_versions(workspace: Path) -> None:
    """Register the model of `workspace` in the working directory, as champion and as challenger."""
    shutil.copytree(
        workspace / "artifacts/evaluate", "artifacts/evaluate", copy_function=shutil.copyfile
    )
    shutil.copyfile(workspace / "params.yaml", "params.yaml")
    run_flawline("register")
    run_flawline("promote", "--name", "flawline")
    bundle_directory = Path("artifacts/evaluate/model")
    replace(Manifest.read(bundle_directory), threshold=0.3).write(bundle_directory)
    run_flawline("register")


def run_load_test(port: int, image: bytes, duration_seconds: int) -> None:
    """Post `image` from CLIENT_COUNT clients during a promotion. Print throughput and memory."""
    deadline = time.monotonic() + duration_seconds

    def run_client() -> Counter[str]:
        connection = HTTPConnection(HOST, port)
        result_counts = Counter[str]()
        while time.monotonic() < deadline:
            result = json.loads(send_request(connection, "/inspect", image))
            result_counts[f"{result['verdict']} by version {result['version']}"] += 1
        return result_counts

    with ThreadPoolExecutor(CLIENT_COUNT + 1) as pool:
        clients = [pool.submit(run_client) for _ in range(CLIENT_COUNT)]
        memory_mb = []
        for sample_index in range(MEMORY_SAMPLE_COUNT):
            if sample_index == 1:
                promotion = pool.submit(
                    run_flawline, "promote", "--force", "--reason", "a benchmark"
                )
            time.sleep(duration_seconds / MEMORY_SAMPLE_COUNT)
            memory_mb.append(round(get_server_memory_mb(port)))
        promotion.result()
        total_counts = sum((client.result() for client in clients), Counter[str]())
    throughput = total_counts.total() / duration_seconds
    print(f"{CLIENT_COUNT} clients: {throughput:.0f} images per second, {dict(total_counts)}")
    print(f"Server memory in MB, at {MEMORY_SAMPLE_COUNT} equal intervals: {memory_mb}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--seconds", type=int, default=60, help="duration of the load test")
    arguments = parser.parse_args()
    workspace = arguments.workspace.resolve()
    image = arguments.image.read_bytes()
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # so that promotions go to a temporary registry
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chdir(temporary_directory)
        register_two_versions(workspace)
        inspector = Inspector.load(workspace / "artifacts/evaluate/model")
        inspector_ms = measure_latency_ms(lambda: inspector(image))
        command = ["flawline", "serve", "models:/flawline@champion", "--port", str(port)]
        with subprocess.Popen(command) as server:
            try:
                wait_for_server(server, port)
                connection = HTTPConnection(HOST, port)
                http_ms = measure_latency_ms(lambda: send_request(connection, "/inspect", image))
                print(f"Inspector {inspector_ms:.2f} ms, HTTP {http_ms:.2f} ms, including decoding")
                run_load_test(port, image, arguments.seconds)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
