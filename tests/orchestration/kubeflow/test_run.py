"""The compiled YAML, run by KFP's local orchestrator against a real MLflow server."""

import json
import shutil

import pytest
from mlflow import MlflowClient
from support import servers
from support.commands import run_command
from support.local_cluster import LocalCluster
from support.workspaces import NO_COMPRESSION, create_small_workspace, list_runs

from flawline import FlawlineError
from flawline.orchestration.kubeflow import task
from flawline.pipeline.graph import STAGES
from flawline.structures.records import get_selected_step, read_records
from flawline.utils.files import compute_fingerprint


def compile_pipeline(workspace, file, mlflow_uri, *settings, options=()):
    """Run `flawline compile` in `workspace` with each of `settings` as --set. Returns `file`."""
    settings = [f"cluster.mlflow_uri={mlflow_uri}", "cluster.retries=0", *settings]
    flags = [*options, *(f"--set={setting}" for setting in settings)]
    run_command("flawline", "compile", "--output", file, *flags, cwd=workspace)
    return file


def test_the_dag_produces_the_same_bundle_as_dvc_repro(workspace, bundle, mlflow_server, tmp_path):
    settings = [f"ingest.data={workspace}/sample.yaml", "cluster.host=https://kf.test/pipeline"]
    pipeline = compile_pipeline(workspace, tmp_path / "p.yaml", mlflow_server, *settings)
    cluster = LocalCluster(tmp_path / "root")
    cluster.run_pipeline(pipeline)
    assert sorted(cluster.executed_tasks) == sorted(["plan", *STAGES])
    assert compute_fingerprint(cluster.get_output("evaluate") / "model") == compute_fingerprint(
        bundle
    )

    artifacts = json.loads(cluster.get_output("evaluate", "executor_output.json").read_text())[
        "artifacts"
    ]
    metadata = {name: output["artifacts"][0]["metadata"] for name, output in artifacts.items()}
    dvc_metrics = json.loads((workspace / "reports/metrics.json").read_text())
    for name in ("map50", "map50_95", "escape_rate", "false_reject_rate", "threshold"):
        assert metadata["metrics"][name] == dvc_metrics[name]
    matrix = metadata["confusion_matrix"]["confusionMatrix"]
    ingest_record = read_records(workspace / "artifacts/ingest")["ingest"]
    box_counts = ingest_record.details["counts"]["test"]["boxes"]
    rows = zip(matrix["annotationSpecs"][:-1], matrix["rows"], strict=False)
    assert {spec["displayName"]: sum(row["row"]) for spec, row in rows} == box_counts
    assert "<h1>" in cluster.get_output("evaluate", "report").read_text()

    client = MlflowClient(mlflow_server, mlflow_server)
    run_id = client.get_model_version_by_alias("flawline", "challenger").run_id
    tags = client.get_run(run_id).data.tags
    assert tags["kubeflow.run_url"] == "https://kf.test/pipeline/#/runs/details/run-1"
    commit = run_command("git", "rev-parse", "HEAD", cwd=workspace).stdout.strip()
    assert tags["mlflow.source.git.commit"] == commit
    assert f"{mlflow_server}/#/experiments/" in cluster.get_output("register", "links").read_text()
    assert run_id in cluster.get_output("register", "links").read_text()

    cluster.run_pipeline(pipeline, "run-2")
    assert cluster.executed_tasks == ["plan", "register"]
    assert len(client.search_model_versions("name = 'flawline'")) == 1


def test_a_sweep_evaluates_and_registers_only_the_best_variant(mlflow_server, tmp_path):
    workspace = create_small_workspace(tmp_path / "line", NO_COMPRESSION)
    sweep_file = tmp_path / "sweep.yaml"
    sweep_file.write_text("width-16: {train: {width: 16}}\nwidth-24: {train: {width: 24}}")
    settings = [f"ingest.data={workspace}/sample.yaml", "register.name=width-sweep"]
    pipeline = compile_pipeline(
        workspace, tmp_path / "p.yaml", mlflow_server, *settings, options=["--sweep", sweep_file]
    )
    cluster = LocalCluster(tmp_path / "root")
    cluster.run_pipeline(pipeline)
    assert [cluster.executed_tasks.count(name) for name in STAGES] == [1, 1, 1, 1, 2, 2, 1, 1]

    scores = {}
    for name, task_name in {"width-16": "prune", "width-24": "prune-2"}.items():
        step = get_selected_step(read_records(cluster.get_output(task_name))["prune"])
        scores[name] = step["val_image_ap"] + step["val_map50"], step["val_map50_95"]
    best_name, other_name = sorted(scores, key=scores.__getitem__, reverse=True)
    ranking = cluster.get_output("pick", "ranking").read_text()
    assert ranking.index(best_name) < ranking.index(other_name)

    client = MlflowClient(mlflow_server, mlflow_server)
    (version,) = client.search_model_versions("name = 'width-sweep'")
    runs = {
        run.info.run_name: run for run in list_runs(client, "params.pick.variant LIKE 'width-%'")
    }
    assert runs[best_name].info.run_id == version.run_id
    assert f"width-{runs[best_name].data.params['train.width']}" == best_name
    assert "map50" in runs[best_name].data.metrics
    assert "map50" not in runs[other_name].data.metrics


@pytest.mark.slow
def test_a_sweep_selects_a_warm_start_over_a_cold_start(workspace, bundle, mlflow_server, tmp_path):
    (tmp_path / "sweep.yaml").write_text(f"cold: {{}}\nwarm: {{train: {{start_from: '{bundle}'}}}}")
    settings = [
        f"ingest.data={workspace}/sample.yaml",
        "train={epochs: 1, learning_rate: 0.0001}",
        "prune={ratio: 0, int8: false}",
        "register.name=swept",
    ]
    options = ["--sweep", tmp_path / "sweep.yaml"]
    cluster = LocalCluster(tmp_path / "root")
    cluster.run_pipeline(
        compile_pipeline(workspace, tmp_path / "p.yaml", mlflow_server, *settings, options=options)
    )
    assert [cluster.executed_tasks.count(name) for name in STAGES] == [1, 1, 1, 1, 2, 2, 1, 1]

    client = MlflowClient(mlflow_server, mlflow_server)
    (version,) = client.search_model_versions("name = 'swept'")
    # Other tests share the server, and also train for one epoch.
    query = "params.train.epochs = '1' AND params.train.learning_rate = '0.0001'"
    runs = {run.info.run_name: run for run in list_runs(client, query)}
    assert runs.keys() == {"cold", "warm"}
    assert runs["warm"].info.run_id == version.run_id
    assert "prune.trained.val_map50" in runs["cold"].data.metrics
    assert "map50" not in runs["cold"].data.metrics


@pytest.fixture
def run_plan(tmp_path, monkeypatch, mlflow_server):
    """A function that takes an overlay, and returns each stage's task config."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    (tmp_path / "images").mkdir()
    for name in ("images/a.jpg", "weights"):
        (tmp_path / name).write_text("1")
    params = {
        "ingest": {"data": f"{tmp_path}/images"},
        "train": {"backbone_weights": f"{tmp_path}/weights"},
    }

    def run_plan(**overlay):
        paths = {name: tmp_path / "task_configs" / name for name in STAGES}
        task.write_task_configs(json.dumps(params), json.dumps(overlay), paths)
        return {name: path.read_text() for name, path in paths.items()}

    return run_plan


def test_a_task_config_changes_only_with_the_inputs_of_its_stage(run_plan, tmp_path, monkeypatch):
    task_configs = run_plan()

    def find_changed_stages(**overlay):
        previous_configs = dict(task_configs)
        task_configs.update(run_plan(**overlay))
        return [name for name in STAGES if task_configs[name] != previous_configs[name]]

    assert find_changed_stages() == []
    (tmp_path / "images/a.jpg").write_text("2")
    assert find_changed_stages() == ["ingest"]
    (tmp_path / "images/a.jpg").rename(tmp_path / "images/b.jpg")
    assert find_changed_stages() == ["ingest"]
    (tmp_path / "weights").write_text("2")
    assert find_changed_stages() == ["train"]
    assert find_changed_stages(evaluate={"threshold": 0.5}) == ["evaluate"]
    monkeypatch.setattr(task, "PACKAGE", shutil.copytree(task.PACKAGE, tmp_path / "package"))
    (tmp_path / "package/boxes.py").write_text("")
    assert find_changed_stages() == list(STAGES)


def test_a_task_rejects_an_outdated_task_config(run_plan, tmp_path):
    task_config = run_plan()["ingest"]
    port_paths = {"out": tmp_path / "out"}
    (tmp_path / "images/new.jpg").write_text("1")
    with pytest.raises(FlawlineError, match="files that ingest reads have changed"):
        task.run_task(STAGES["ingest"], task_config, port_paths, "{}")
    with pytest.raises(FlawlineError, match="image has changed"):
        task.run_task(
            STAGES["ingest"],
            json.dumps(json.loads(task_config) | {"code_hash": "0"}),
            port_paths,
            "{}",
        )
    with pytest.raises(FlawlineError, match="is not empty"):
        task.run_task(STAGES["ingest"], task_config, {"out": tmp_path / "images"}, "{}")


def test_the_plan_fails_on_invalid_params_or_an_unusable_registry(run_plan, monkeypatch):
    with pytest.raises(FlawlineError, match=r"train\.epochs is 0"):
        run_plan(train={"epochs": 0})
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"http://me:test_secret@127.0.0.1:{servers.find_free_port()}"
    )
    with pytest.raises(FlawlineError, match=r"MLflow at http://127.0.0.1:\d+ does not respond"):
        run_plan()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with pytest.raises(FlawlineError, match="Set mlflow_uri"):
        run_plan()
