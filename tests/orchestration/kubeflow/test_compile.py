"""The content of the compiled DAGs."""

import json
from pathlib import Path

import pytest
from kfp import components
from ruamel.yaml import YAML
from support.commands import run_command

from flawline import FlawlineError
from flawline.config.cluster import Cluster, load_cluster
from flawline.config.params import Params
from flawline.orchestration.kubeflow.pipelines import build_pipeline, compile_to_yaml
from flawline.orchestration.kubeflow.task import encode_argument

CHECKOUT = Path(__file__).parents[3]


def load_documents(source):
    return list(YAML(typ="safe").load_all(source))


def get_producers(task):
    """Return the task that produces each input artifact of `task`, by port."""
    inputs = task["inputs"].get("artifacts", {})
    return {name: item["taskOutputArtifact"]["producerTask"] for name, item in inputs.items()}


def test_the_dag_has_the_stages_and_edges_of_dvc_yaml():
    (dvc,) = load_documents(CHECKOUT / "dvc.yaml")
    spec, _ = load_documents(CHECKOUT / "pipelines/training.yaml")
    tasks = spec["root"]["dag"]["tasks"]
    del dvc["stages"]["fingerprint"]  # on Kubeflow, plan replaces it
    assert tasks.keys() == {"plan", *dvc["stages"]}
    for name, stage in dvc["stages"].items():
        inputs = [dep.removeprefix("artifacts/") for dep in stage["deps"] if "artifacts/" in dep]
        inputs = [upstream for upstream in inputs if not upstream.startswith("fingerprint/")]
        assert get_producers(tasks[name]) == {upstream: upstream for upstream in inputs}
        container = spec["deploymentSpec"]["executors"][f"exec-{name}"]["container"]
        assert " ".join(container["command"]) == stage["cmd"]
        task_config = tasks[name]["inputs"]["parameters"]["task_config"]["taskOutputParameter"]
        assert [task_config["outputParameterKey"]] == stage["params"]
        component = components.load_component_from_file(f"{CHECKOUT}/components/{name}.yaml")
        assert component.name == name
    uncached_tasks = {name for name, task in tasks.items() if not task["cachingOptions"]}
    assert uncached_tasks == {"plan", "register"}


def test_every_setting_reaches_the_pods(tmp_path):
    run_command("flawline", "init", tmp_path)
    (tmp_path / "cluster.yaml").write_text("""
pipeline_root: s3://plant/kubeflow
pull_secrets: [registry]
s3_secret: s3-keys
mlflow_token_secret: mlflow-token
retries: 5
training:
  cpu: 12
  memory: 40Gi
  disk: 200Gi
  gpu_type: amd.com/gpu
  node_selector: {card: big}
  tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]
""")
    secrets = {
        "AWS_SECRET_ACCESS_KEY": "test_secret",
        "MLFLOW_TRACKING_URI": "http://me:test_secret@mlflow",
    }
    options = ["--image", "plant/fl:2", "--set", "cluster.training.gpus=4", "--set", "anchors.k=3"]
    run_command("flawline", "compile", *options, cwd=tmp_path, env=secrets)
    assert "test_secret" not in (tmp_path / "pipeline.yaml").read_text()
    assert run_command("git", "diff", "params.yaml", cwd=tmp_path).stdout == ""

    spec, platform = load_documents(tmp_path / "pipeline.yaml")
    default = spec["root"]["inputDefinitions"]["parameters"]["params"]["defaultValue"]
    assert json.loads(default)["anchors"]["k"] == 3
    assert spec["defaultPipelineRoot"] == "s3://plant/kubeflow"
    assert spec["root"]["dag"]["tasks"]["train"]["retryPolicy"]["maxRetryCount"] == 5
    containers = {
        name: executor["container"]
        for name, executor in spec["deploymentSpec"]["executors"].items()
    }
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    for name in ("exec-train", "exec-prune"):
        resources = containers[name]["resources"]
        pod = pods[name]
        assert resources["accelerator"]["resourceType"] == "amd.com/gpu"
        assert resources["accelerator"]["resourceCount"] == "4"
        assert resources["resourceCpuRequest"] == "12000m"
        assert resources["resourceMemoryLimit"] == "40Gi"
        assert {"name": "FLAWLINE_PROCESSES", "value": "4"} in containers[name]["env"]
        assert pod["nodeSelector"]["labels"] == {"card": "big"}
        assert pod["tolerations"] == [{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}]
        assert pod["genericEphemeralVolume"][0]["size"] == "200Gi"
        assert pod["emptyDirMounts"][0]["mountPath"] == "/dev/shm"
    assert "accelerator" not in containers["exec-evaluate"]["resources"]
    assert pods.keys() == containers.keys()
    for name, pod in pods.items():
        assert containers[name]["image"] == "plant/fl:2"
        assert pod["imagePullSecret"][0]["secretName"] == "registry"
        assert [secret["secretName"] for secret in pod["secretAsEnv"]] == [
            "s3-keys",
            "mlflow-token",
        ]

    result = run_command("flawline", "compile", "-o", "params.yaml", cwd=tmp_path, status=1)
    assert "not a compiled pipeline" in result.stderr


def test_gpus_and_shared_memory_can_be_omitted():
    cluster = Cluster.model_validate({"training": {"gpus": 0, "shared_memory": None}})
    text = compile_to_yaml(build_pipeline(Params(), cluster))
    assert "accelerator" not in text
    assert "/dev/shm" not in text


def test_variants_share_the_tasks_that_they_do_not_change():
    tasks = load_documents(CHECKOUT / "pipelines/sweep.yaml")[0]["root"]["dag"]["tasks"]
    commands = [name.split("-")[0] for name in tasks]
    shared_commands = {"ingest", "enhance", "anchors", "pick", "evaluate", "register"}
    assert {command for command in commands if commands.count(command) == 1} == shared_commands
    augment_tasks = [
        get_producers(tasks[name])["augment"] for name in ("train", "train-2", "train-3")
    ]
    assert augment_tasks == ["augment", "augment-2", "augment"]
    assert get_producers(tasks["evaluate"]) == {"ingest": "ingest", "prune": "pick"}


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"mlflow_uri": "https://me:test_secret@mlflow"}, "mlflow_uri contains a password"),
        ({"host": "https://test_secret@kubeflow"}, "host contains a password"),
        ({"storage": "s3://key:test/secret@plant"}, "storage contains a password"),
        ({"training": {"gpu": 1}}, "Did you mean training.gpus"),
        ({"other": {"memory": "8GB"}}, "other.memory is '8GB'"),
    ],
)
def test_an_invalid_cluster_setting_is_reported_without_its_secret(overlay, message):
    with pytest.raises(FlawlineError, match=message) as error_info:
        load_cluster(CHECKOUT / "cluster.yaml", [overlay])
    assert "secret@" not in str(error_info.value)


def test_an_encoded_argument_contains_no_placeholder():
    values = {"data": "s3://plant/$(AWS_SECRET_ACCESS_KEY)/{{$}}/{{{workflow.name}}}/产线\\$"}
    text = encode_argument(values)
    assert json.loads(text) == values
    assert "$" not in text
    assert "{{" not in text
