"""The gate, promotion, rollback and the server's model reload, against a real registry."""

import base64
import json
import re
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.models import Model
from playwright.sync_api import expect
from support import servers
from support.commands import ENVIRONMENT
from typer.testing import CliRunner

from flawline import FlawlineError
from flawline.cli import app
from flawline.config.params import RegisterParams
from flawline.config.train import TrainParams
from flawline.data.dataset import Dataset
from flawline.inference.bundle import Manifest
from flawline.pipeline.identity import hash_external_inputs
from flawline.pipeline.stages.register import run_register
from flawline.serving.live_model import LiveModel
from flawline.structures.records import read_records
from flawline.tracking import model_lock, promotions
from flawline.tracking.registration import Registration
from flawline.tracking.registry import get_aliases
from flawline.tracking.store import open_client

NO_RATE_LIMITS = {"max_escape_rate": 1.0, "max_false_reject_rate": 1.0}


@pytest.fixture
def name(request):
    """A model name that is unique to the test."""
    return re.sub(r"\W", "_", request.node.name)[:90]


@pytest.fixture
def client(mlflow_server, clone, name, monkeypatch):
    """A client of the MLflow server, which the current directory, a clone, registers with."""
    (clone / "params.yaml").write_text(f"register: {{name: {name}}}")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    monkeypatch.chdir(clone)
    return MlflowClient(mlflow_server, mlflow_server)


@pytest.fixture
def add_version(client, name, tmp_path):
    """A function that registers the workspace's model, and returns `version.json` as a dict.

    It takes the gate's limits, further training image hashes, and changes to the test metrics
    and to the manifest.
    """

    def add_version(gate=NO_RATE_LIMITS, image_hashes="", metrics=None, **changes):
        directory = tmp_path / "evaluate"
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree("artifacts/evaluate", directory, copy_function=shutil.copyfile)
        with (directory / "model/seen.txt").open("a") as file:
            file.write(image_hashes)
        replace(Manifest.read(directory / "model"), **changes).write(directory / "model")
        record = read_records(directory)["evaluate"]
        record.params |= changes
        record.metrics |= metrics or {}
        record.write_to_output(directory)
        run_register(RegisterParams(name=name, **gate), directory, tmp_path)
        return json.loads((tmp_path / "version.json").read_text())

    return add_version


def invoke_cli(*arguments):
    """Run a command in this process, which has already imported MLflow. Returns its stdout."""
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout


def test_only_a_version_that_passes_the_gate_is_the_challenger(client, name, add_version):
    impossible_limits = NO_RATE_LIMITS | {"max_latency_ms": 1e-6}
    add_version()
    assert "latency_ms" in add_version(impossible_limits, threshold=0.9)["refusals"][0]
    assert get_aliases(client, name) == {"challenger": 1}
    assert "register.max_latency_ms" in client.get_model_version(name, "2").tags["gate_reasons"]
    with pytest.raises(FlawlineError, match="It failed the gate: latency_ms"):
        invoke_cli("promote", "2")
    assert add_version(impossible_limits)["version"] == 1
    assert get_aliases(client, name) == {}


def test_the_default_gate_rejects_a_missed_target(client, name, add_version, capsys):
    add_version({}, metrics={"escape_rate": 1.0, "false_reject_rate": 0.0}, threshold=0.99)
    message = "escape_rate is 1, which is above the limit of 0.05 (evaluate.target_escape_rate)"
    output = capsys.readouterr().out
    assert message in output
    assert f"stays usable as models:/{name}/1" in output
    assert get_aliases(client, name) == {}
    with pytest.raises(FlawlineError, match=re.escape(message)):
        invoke_cli("promote", "1")

    # The tags as the previous release wrote them for the same model.
    client.set_model_version_tag(name, "1", "gate", "passed")
    client.set_model_version_tag(name, "1", "gate_reasons", "none")
    client.delete_model_version_tag(name, "1", "gate_warnings")
    with pytest.raises(FlawlineError, match=re.escape(message)):
        invoke_cli("promote", "1")
    invoke_cli("promote", "1", "--force", "--reason", "a trial")
    assert get_aliases(client, name) == {"champion": 1}


def test_one_defective_part_passes_the_gate_only_with_a_warning(add_version, capsys):
    metrics = {"escape_rate": 0.0, "false_reject_rate": 0.0, "independent_defective_parts": 1.0}
    add_version({}, metrics=metrics)
    warning = "with warnings: not enough data for escape_rate"
    assert warning in capsys.readouterr().out
    assert warning in invoke_cli("promote")


def test_a_moved_alias_or_a_deleted_version_is_detected(client, name, add_version):
    params = TrainParams(start_from=f"models:/{name}@challenger")
    registration = Registration(**add_version())
    original_hash = hash_external_inputs(params)
    add_version(threshold=0.99)
    assert hash_external_inputs(params) != original_hash
    assert registration.is_in_registry()
    client.delete_model_version(name, "1")
    assert not registration.is_in_registry()


@pytest.fixture(params=["local", "server"])
def registry(request, workspace, name, tmp_path, monkeypatch):
    """A client of either kind of store, in which `name` has versions 1 to 3 and champion 1."""
    if request.param == "server":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", request.getfixturevalue("mlflow_server"))
    else:
        shutil.copy(workspace / "mlflow.db", tmp_path)
    monkeypatch.chdir(tmp_path)
    with open_client() as client:
        client.create_registered_model(name)
        for _ in range(3):
            client.create_model_version(name, "s3://plant/unused")
    promotions.set_champion(name, 1, None, reason="first")
    return client


def test_one_of_two_concurrent_champion_changes_succeeds(registry, name, monkeypatch):
    barrier = threading.Barrier(2, timeout=60)

    def lock_simultaneously(*arguments):
        barrier.wait()
        return model_lock.lock_model(*arguments)

    def count_conflicts(futures):
        return sum("Another command has just made" in str(future.exception()) for future in futures)

    monkeypatch.setattr(promotions, "lock_model", lock_simultaneously)
    with ThreadPoolExecutor() as pool:
        futures = [
            pool.submit(promotions.set_champion, name, version, 1, reason="") for version in (2, 3)
        ]
        assert count_conflicts(futures) == 1
        futures = [pool.submit(promotions.roll_back_champion, name, "") for _ in range(2)]
        assert count_conflicts(futures) == 1
    assert get_aliases(registry, name) == {"champion": 1}
    assert len(registry.get_registered_model(name).tags) == 3


def test_rollback_works_after_a_killed_promotion(registry, name, monkeypatch):
    promotions.set_champion(name, 2, 1, reason="")
    promotions.set_champion(name, 3, 2, reason="")
    # The state after a kill between the promotion's record and the move of the alias.
    registry.set_registered_model_alias(name, "champion", "2")
    registry.create_registered_model(f"{name} (lock)")
    monkeypatch.setattr(model_lock, "_LEASE_SECONDS", 0)
    assert promotions.roll_back_champion(name, "") == (2, 1)

    registry.set_registered_model_alias(name, "champion", "3")
    with pytest.raises(FlawlineError, match="moved outside Flawline"):
        promotions.roll_back_champion(name, "")


def test_promotion_rejects_a_worse_model_and_rollback_undoes_it(client, name, add_version):
    add_version()
    assert get_aliases(client, name) == {"challenger": 1}
    invoke_cli("promote")
    with pytest.raises(FlawlineError, match="no earlier champion"):
        invoke_cli("rollback")

    add_version(threshold=1.0)  # passes every part
    with pytest.raises(FlawlineError, match="worse than the champion in escapes"):
        invoke_cli("promote")
    with pytest.raises(FlawlineError, match="needs a reason"):
        invoke_cli("promote", "--force")
    assert get_aliases(client, name)["champion"] == 1
    assert "100.0%" in invoke_cli("promote", "--force", "--reason", "it's a trial")

    records = Dataset(Path("artifacts/ingest")).get_records("test")
    add_version(image_hashes=records[0].digest[:16])
    assert f"On the {len(records) - 1} of {len(records)}" in invoke_cli("promote")
    add_version(image_hashes="\n".join(record.digest[:16] for record in records))
    with pytest.raises(FlawlineError, match="No defective test image is new to both"):
        invoke_cli("promote")

    for champion in (2, 1):
        invoke_cli("rollback", "--reason", "night shift")
        assert get_aliases(client, name)["champion"] == champion
    tags = client.get_registered_model(name).tags
    events = [json.loads(tags[key]) for key in sorted(tags)]
    assert [(event["action"], event["version"], event["forced"]) for event in events] == [
        ("promote", 1, False),
        ("promote", 2, True),
        ("promote", 3, False),
        ("rollback", 2, False),
        ("rollback", 1, False),
    ]
    assert (events[1]["why"], events[4]["why"]) == ("it's a trial", "night shift")
    assert all(event["who"] and event["when"].endswith("+00:00") for event in events)


def test_the_server_swaps_to_a_new_champion_and_loses_no_request(
    name, add_version, defective_image, tmp_path, monkeypatch
):
    add_version()
    invoke_cli("promote")
    add_version(threshold=1.0)

    def request_until_reloaded(uri):
        results = []
        deadline = time.monotonic() + 60
        while (2, "pass") not in results and time.monotonic() < deadline:
            result = requests.post(f"{uri}/inspect", defective_image.read_bytes()).json()
            results.append((result["version"], result["verdict"]))
            time.sleep(0.01)
        return set(results)

    model = f"models:/{name}@champion"
    with servers.start_serve_command(model, tmp_path) as uri, ThreadPoolExecutor() as pool:
        futures = [pool.submit(request_until_reloaded, uri) for _ in range(4)]
        invoke_cli("promote", "--force", "--reason", "a swap")
        assert [future.result() for future in futures] == [{(1, "fail"), (2, "pass")}] * 4

    live_model = LiveModel(model, threads=1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{servers.find_free_port()}")
    live_model.refresh_model()
    assert "does not respond" in live_model.last_error
    assert live_model.inspector(defective_image).version == 2


def test_a_version_has_its_lineage_and_mlflow_serves_it(
    workspace, inspector, defective_image, tmp_path
):
    store_uri = f"sqlite:///{workspace}/mlflow.db"
    client = MlflowClient(store_uri, store_uri)
    version = client.get_model_version("flawline", "1")
    tags = client.get_run(version.run_id).data.tags
    assert version.tags["data_hash"] == tags["data_hash"]
    assert version.tags["commit"] == tags["mlflow.source.git.commit"]
    assert version.tags["model_id"] == inspector.model_id
    model_directory = Path(download_artifacts(version.source, dst_path=str(tmp_path / "download")))
    assert (model_directory / "MODEL_CARD.md").read_text() == version.description
    assert "synthetic images" in version.description
    assert "verdict" in Model.load(model_directory).signature.outputs.input_names()
    assert "torch" not in (model_directory / "requirements.txt").read_text()

    port = servers.find_free_port()
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--env-manager=local"]
    command += ["--model-uri=models:/flawline@challenger", f"--port={port}"]
    env = ENVIRONMENT | {"MLFLOW_TRACKING_URI": store_uri}
    with servers.start_process(command, tmp_path, servers.create_http_probe(f"{uri}/ping"), env):
        encoded_image = base64.b64encode(defective_image.read_bytes()).decode()
        payload = {"dataframe_records": [{"image": encoded_image}]}
        example = json.loads((model_directory / "serving_input_example.json").read_text())
        responses = [
            requests.post(f"{uri}/invocations", json=body).json() for body in (payload, example)
        ]
    assert responses[0]["predictions"] == [inspector(defective_image).to_dict()]
    assert responses[1]["predictions"][0]["verdict"] == "error"


def test_two_runs_compare_in_mlflows_ui(client, add_version, mlflow_server, page):
    runs = [client.get_run(add_version(threshold=value)["run_id"]) for value in (0.125, 0.875)]
    page.route(lambda url: not url.startswith(mlflow_server), lambda route: route.abort())
    page.set_viewport_size({"width": 1600, "height": 1000})
    page.goto(f"{mlflow_server}/#/experiments/{runs[0].info.experiment_id}/runs")
    for run in runs:
        row = page.get_by_role("row").filter(has_text=run.info.run_name)
        row.get_by_role("checkbox").first.check(timeout=60_000)
    page.get_by_role("button", name="Compare", exact=True).click()
    thresholds = page.get_by_role("row").filter(has_text="evaluate.threshold")
    expect(thresholds.get_by_role("cell")).to_contain_text(["0.125", "0.875"], timeout=60_000)
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
