"""Real servers on the loopback interface, and one that never responds."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.config import Config

TOOLS = Path(__file__).parents[2] / ".tools"  # scripts/install_tools.sh installs into it
WEED = shutil.which("weed", path=f"{TOOLS}/seaweedfs/bin{os.pathsep}{os.environ['PATH']}")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": "test-s3-secret"}

_BUCKET = "plant"
_STARTUP_TIMEOUT_SECONDS = 120


def find_free_port():
    """Return a loopback TCP port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def start_unresponsive_server():
    """Yield the URL of a server that accepts connections and never responds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def start_process(command, directory, readiness_probe, env=None):
    """Run `command` in `directory`, and yield its Popen once `readiness_probe()` does not raise.

    Its output goes to `server.log` in `directory`. Its process group is killed on exit.
    """
    log_file = directory / "server.log"
    with log_file.open("ab") as file:
        process = subprocess.Popen(
            [str(argument) for argument in command],
            cwd=directory,
            env=os.environ | (env or {}),
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while True:
            assert process.poll() is None, log_file.read_text()
            assert time.monotonic() < deadline, log_file.read_text()
            with suppress(Exception):
                readiness_probe()
                break
            time.sleep(0.2)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def create_http_probe(url):
    """Return a readiness probe for `start_process`, which raises unless a GET of `url` succeeds."""
    return lambda: urllib.request.urlopen(url, timeout=5).close()


class S3Server:
    """The endpoint URL of an S3 server, and a client for its bucket `plant`."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        # SeaweedFS fails some writes while it creates a bucket's volumes.
        config = Config(retries={"mode": "standard", "total_max_attempts": 5})
        session = boto3.Session(*S3_KEYS.values())
        self.client = session.client("s3", endpoint_url=endpoint, config=config)

    @property
    def env(self):
        """The environment variables that connect boto3 to this server."""
        return S3_KEYS | {"AWS_ENDPOINT_URL": self.endpoint}

    def put_object(self, key, content):
        """Write the bytes `content` to `key`."""
        self.client.put_object(Bucket=_BUCKET, Key=key, Body=content)

    def list_keys(self, prefix):
        """Return the keys that start with `prefix`."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=_BUCKET, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]


@contextmanager
def start_seaweedfs(directory):
    """Yield the S3Server of a SeaweedFS process that stores its data in `directory`."""
    ports = {
        f"{service}.port{suffix}": find_free_port()
        for service in ("master", "volume", "filer", "s3")
        for suffix in ("", ".grpc")
    }
    command = [WEED, "server", f"-dir={directory}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=32"]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")
    with start_process(command, directory, server.client.list_buckets, S3_KEYS):
        server.client.create_bucket(Bucket=_BUCKET)
        yield server


@contextmanager
def start_mlflow(directory, *options, port=None, env=None):
    """Yield the URL of an `mlflow server` whose SQLite database is in `directory`."""
    port = port or find_free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--workers=1", f"--backend-store-uri=sqlite:///{directory}/mlflow.db", *options]
    server_env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | (env or {})
    with start_process(command, directory, create_http_probe(f"{url}/health"), server_env):
        yield url


@contextmanager
def start_serve_command(model, directory, *options, env=None):
    """Yield the URL of `flawline serve` for `model`, run in `directory`."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "flawline", "serve", model, "--port", port, *options]
    with start_process(command, directory, create_http_probe(f"{url}/health"), env):
        yield url
