"""A shared MLflow server that is unavailable from the start or during a training."""

import os
import subprocess

import pytest
from mlflow import MlflowClient
from support import servers
from support.commands import ENVIRONMENT, run_command
from support.workspaces import list_runs

from flawline import FlawlineError
from flawline.tracking.runs import open_live_run


def test_an_unresponsive_server_stops_the_first_stage(clone):
    with servers.start_unresponsive_server() as uri:
        result = run_command(
            "flawline", "ingest", cwd=clone, status=1, env={"MLFLOW_TRACKING_URI": uri}
        )
    assert result.stderr.startswith(f"Error: MLflow at {uri} does not respond.")


def test_an_artifact_store_without_credentials_stops_train_before_it_starts(
    workspace, tmp_path, monkeypatch
):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    MlflowClient(uri).create_experiment("flawline", "s3://plant/mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(FlawlineError, match=r"artifact store.*AWS_ACCESS_KEY_ID"):
        open_live_run(workspace / "artifacts/train").__enter__()


def test_training_survives_an_outage_and_register_logs_the_missing_epochs(clone, tmp_path):
    (clone / "params.yaml").write_text("train: {epochs: 3}\nprune: {ratio: 0, int8: false}")
    port = servers.find_free_port()
    with servers.start_mlflow(tmp_path, port=port) as uri:
        env = {"MLFLOW_TRACKING_URI": uri, "PYTHONUNBUFFERED": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        train = subprocess.Popen(
            ["flawline", "train"], cwd=clone, env=os.environ | ENVIRONMENT | env, **pipes
        )
        assert any(line.startswith("Epoch 1/3") for line in train.stdout)
    assert "Training continues" in train.communicate()[0]
    assert train.returncode == 0

    for stage in ("prune", "evaluate"):
        run_command("flawline", stage, cwd=clone, env=env)
    with servers.start_mlflow(tmp_path, port=port):
        run_command("flawline", "register", cwd=clone, env=env)
        client = MlflowClient(uri)
        (run,) = list_runs(client)
        curve = client.get_metric_history(run.info.run_id, "train.box_loss")
    assert (run.info.status, sorted(point.step for point in curve)) == ("FINISHED", [1, 2, 3])
