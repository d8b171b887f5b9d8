"""The images that `make test-integration` built, with real S3, PostgreSQL and MLflow servers."""

import json
import os
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from mlflow import MlflowClient
from support import servers
from support.commands import run_command
from support.local_cluster import LocalCluster
from support.workspaces import list_runs

from flawline import Inspector
from flawline.pipeline.graph import STAGES

COMPOSE = [servers.TOOLS / "docker-compose/bin/docker-compose", "--env-file", os.devnull, "--file"]
COMPOSE += [Path(__file__).parents[2] / "docker/compose.yaml", "config", "--format", "json"]
PASSWORD = {"POSTGRES_PASSWORD": "test-database-secret"}


@contextmanager
def open_containers(image):
    """Yield a function that wraps a command to run in a new container of `image`."""
    containers = []

    def wrap_command(command, directory, env, network="host"):
        containers.append(
            run_command("buildah", "from", "--pull-never", f"{image}:test").stdout.strip()
        )
        run_command("chown", "--recursive", "10001", directory)
        options = [f"--network={network}", f"--volume={directory}:{directory}"]
        options += [f"--env={name}={value}" for name, value in env.items()]
        return [
            "buildah",
            "run",
            "--runtime=runc",
            *options,
            containers[-1],
            "--",
            *map(str, command),
        ]

    try:
        yield wrap_command
    finally:
        run_command("buildah", "rm", *containers)


@pytest.fixture(scope="module")
def services():
    """The services of docker/compose.yaml, as Compose resolves them."""
    result = run_command(*COMPOSE, env=servers.S3_KEYS | PASSWORD)
    return json.loads(result.stdout)["services"]


@pytest.fixture(scope="module")
def postgres():
    """The environment variables that locate a running PostgreSQL server."""
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = servers.find_free_port()
    runuser_prefix = ["runuser", "--user", "postgres", "--"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        (directory / "password").write_text(PASSWORD["POSTGRES_PASSWORD"])
        run_command("chown", "--recursive", "postgres", directory)
        options = ["--username=mlflow", "--pwfile=password", "--auth=scram-sha-256"]
        run_command(*runuser_prefix, bin_directory / "initdb", *options, "data", cwd=directory)
        env = {"PGHOST": "127.0.0.1", "PGPORT": str(port)}
        login_env = env | {"PGUSER": "mlflow", "PGPASSWORD": PASSWORD["POSTGRES_PASSWORD"]}
        server = [
            *runuser_prefix,
            bin_directory / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            directory,
        ]
        with servers.start_process(
            server, directory, lambda: run_command(bin_directory / "createdb", env=login_env), env
        ):
            yield env


@pytest.fixture(scope="module")
def shared_mlflow(services, postgres, s3, tmp_path_factory):
    """Compose's `bucket` and `mlflow` services, with loopback addresses for its host names."""
    directory = tmp_path_factory.mktemp("server")
    port = servers.find_free_port()
    loopback_env = {
        "AWS_ENDPOINT_URL": s3.endpoint,
        "MLFLOW_HOST": "127.0.0.1",
        "MLFLOW_PORT": port,
    }
    with open_containers("flawline-mlflow") as wrap_command:

        def get_service_command(name):
            service = services[name]
            return wrap_command(
                service["command"], directory, service["environment"] | postgres | loopback_env
            )

        for _ in range(2):
            run_command(*get_service_command("bucket"))
        uri = f"http://127.0.0.1:{port}"
        with servers.start_process(
            get_service_command("mlflow"), directory, servers.create_http_probe(f"{uri}/health")
        ) as server:
            yield uri
            server.terminate()
            server.wait(60)


def test_compose_is_on_loopback_and_has_no_default_password(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    keys = servers.S3_KEYS | PASSWORD
    for name in keys:
        assert name in run_command(*COMPOSE, env=keys | {name: ""}, status=1).stderr


def test_every_task_runs_in_a_container_and_an_evicted_training_resumes(
    workspace, image_directory, s3, shared_mlflow, tmp_path
):
    for file in filter(Path.is_file, image_directory.parent.rglob("*")):
        s3.put_object(f"line/{file.relative_to(image_directory.parent)}", file.read_bytes())
    (tmp_path / "cluster.yaml").write_text(f"""
storage: s3://plant/cluster
s3_endpoint: {s3.endpoint}
s3_secret: s3-keys
mlflow_uri: {shared_mlflow}
training: {{gpus: 2}}
""")
    pipeline = tmp_path / "pipeline.yaml"
    options = ["--cluster", tmp_path / "cluster.yaml", "--data", "s3://plant/line", "-o", pipeline]
    run_command("flawline", "compile", *options, cwd=workspace)
    cluster = LocalCluster(tmp_path / "root", {"s3-keys": servers.S3_KEYS})

    def evict_first_training(name, process):
        if name == "train" and cluster.executed_tasks.count("train") == 1:
            while not s3.list_keys("cluster/checkpoints/train-"):
                assert process.poll() is None
                time.sleep(0.1)
            process_id = run_command(
                "pgrep", "--uid", "10001", "--oldest", "--full", "flawline train"
            ).stdout
            os.kill(int(process_id), signal.SIGKILL)

    with open_containers("flawline") as wrap_command:
        isolation_env = {"AWS_EC2_METADATA_DISABLED": "true"}
        cluster.prepare_process = lambda command, pod, env: (
            wrap_command(command, pod, env | isolation_env),
            None,
        )
        cluster.run_pipeline(pipeline, on_task_start=evict_first_training)
        assert sorted(cluster.executed_tasks) == sorted(["plan", "train", *STAGES])
        assert "Resuming after epoch" in cluster.log
        assert "Training on 2 x cpu" in cluster.log
        assert not s3.list_keys("cluster/checkpoints")
        assert json.loads(cluster.get_output("evaluate", "metrics").read_text())["map50"] > 0.5

        client = MlflowClient(shared_mlflow, shared_mlflow)
        (version,) = client.search_model_versions()
        (run,) = list_runs(client)
        assert run.info.run_id == version.run_id
        objects = s3.client.list_objects_v2(Bucket="flawline", Prefix="mlflow/")["Contents"]
        assert any(item["Key"].endswith("model.onnx") for item in objects)
        for secret in (servers.S3_KEYS | PASSWORD).values():
            assert secret not in pipeline.read_text() + cluster.log + str(run.to_dictionary())

        cluster.run_pipeline(pipeline)
        assert cluster.executed_tasks == ["plan", "register"]
        s3.put_object("line/labels.json", b"{")
        with pytest.raises(RuntimeError, match="ingest"):
            cluster.run_pipeline(pipeline)
        assert "s3://plant/line/labels.json: it is not valid JSON" in cluster.log

    command = [
        "flawline",
        "predict",
        "models:/flawline@challenger",
        image_directory / "part_0001.jpg",
    ]
    assert "0 error" in run_command(*command, env={"MLFLOW_TRACKING_URI": shared_mlflow}).stderr


def test_the_inference_image_inspects_without_torch_or_root(bundle, image_directory):
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        open_containers("flawline-inference") as wrap_command,
    ):
        image_file = image_directory / "part_0001.jpg"
        run_command("cp", "--recursive", bundle, image_file, temporary_directory)

        def run_in_container(*command):
            return run_command(
                *wrap_command(command, temporary_directory, {}, network="none")
            ).stdout

        line = run_in_container(
            "flawline",
            "predict",
            f"{temporary_directory}/model",
            f"{temporary_directory}/{image_file.name}",
            "--json",
        )
        assert (
            json.loads(line)["defects"] == Inspector.load(bundle)(image_file).to_dict()["defects"]
        )
        assert run_in_container("id", "-u").strip() == "10001"
        assert "torch" not in run_in_container("pip", "list")
