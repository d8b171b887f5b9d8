"""The isolated environment of the tests, and the fixtures that several packages use."""

import os

# Set before torch is imported: its threads busy-wait, so two test workers would stall each other.
os.environ["OMP_NUM_THREADS"] = "1"

import shutil
from pathlib import Path

import hypothesis
import pytest
from playwright.sync_api import sync_playwright
from support import servers
from support.commands import QUICK, run_command

from flawline import Inspector
from flawline.utils.s3 import _get_client

hypothesis.settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True)
hypothesis.settings.load_profile("quick")

EMPTY_AWS_CONFIG = Path(__file__).with_name("empty_aws_config")

# Isolate the tests from the developer's servers and credentials, and from cloud metadata services.
for name in list(os.environ):
    if name.startswith(("AWS_", "MLFLOW_", "KFP_", "KF_PIPELINES_", "FLAWLINE_")):
        del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{servers.find_free_port()}",
    "AWS_CONFIG_FILE": str(EMPTY_AWS_CONFIG),
    "AWS_SHARED_CREDENTIALS_FILE": str(EMPTY_AWS_CONFIG),
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """A workspace after `dvc repro` on the synthetic sample. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("pipeline") / "line 3 产线"
    # A model this small meets the default targets on some CPUs and misses them on others.
    gate_option = "--set=register={max_escape_rate: 1.0, max_false_reject_rate: 1.0}"
    run_command("flawline", "init", directory, *QUICK, gate_option, cwd=directory.parent)
    (directory / "sample.yaml").write_text("images: 160\nsize: 96\n")
    run_command("dvc", "repro", cwd=directory)
    run_command("git", "add", "--all", cwd=directory)
    run_command("git", "commit", "--message", "First run", cwd=directory)
    return directory


@pytest.fixture
def clone(workspace, tmp_path):
    """A modifiable copy of `workspace`. Like a clone after `dvc pull`, it has no MLflow store."""
    directory = tmp_path / "clone"
    shutil.copytree(workspace, directory, ignore=shutil.ignore_patterns("mlflow.db*", "mlruns"))
    return directory


@pytest.fixture(scope="session")
def bundle(workspace):
    """The directory of the workspace's evaluated bundle."""
    return workspace / "artifacts/evaluate/model"


@pytest.fixture(scope="session")
def image_directory(workspace):
    """The directory of the synthetic sample's images."""
    return workspace / "artifacts/ingest/sample/JPEGImages"


@pytest.fixture(scope="session")
def inspector(bundle):
    """An Inspector for `bundle`."""
    return Inspector.load(bundle)


@pytest.fixture(scope="session")
def defective_image(inspector, image_directory):
    """The path of the image with the highest-scoring detection."""
    return max(
        sorted(image_directory.iterdir()),
        key=lambda path: [defect.score for defect in inspector(path).defects],
    )


@pytest.fixture
def page():
    """A Playwright page in headless Chromium."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A real S3 server with the bucket `plant`."""
    if not servers.WEED:
        pytest.skip("SeaweedFS is not installed: see scripts/install_tools.sh")
    with servers.start_seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3_environment(s3, monkeypatch):
    """Connects this process and its subprocesses to the `s3` server."""
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    _get_client.cache_clear()
    yield
    _get_client.cache_clear()


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    """The URL of a real `mlflow server`. The tests share it, so each needs a unique model name."""
    with servers.start_mlflow(tmp_path_factory.mktemp("mlflow")) as url:
        yield url
