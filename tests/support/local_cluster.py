"""KFP's local orchestrator, with a task handler that isolates each task as a cluster would.

KFP's handler does not support container components. Replacing it uses a private API.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from kfp import components, local
from kfp.local import status, subprocess_task_handler
from ruamel.yaml import YAML
from support.commands import ENVIRONMENT

from flawline.pipeline.graph import PACKAGE


def prepare_host_process(command, pod_directory, pod_env):
    """Return the command and the environment of a task that runs without a container.

    It imports the package under test, and gets an S3 endpoint only from its pod spec.
    """
    env = {name: value for name, value in os.environ.items() if name != "AWS_ENDPOINT_URL"}
    return command, env | ENVIRONMENT | {"PYTHONPATH": str(PACKAGE.parent)} | pod_env


def copy_artifact(source, destination):
    """Copy file by file, as KFP's launcher does, so that empty directories are lost."""
    for file in [source] if source.is_file() else filter(Path.is_file, source.rglob("*")):
        copy = destination / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


@dataclass
class LocalCluster:
    """Runs compiled pipelines, with Kubeflow's caching.

    Attributes:
        root: The pipeline root, which stores the artifacts and the cache.
        secrets: The keys and values of each Kubernetes secret, by its name.
        prepare_process: Has the signature of `prepare_host_process`.
        executed_tasks: The commands of the latest run that were not cached, once per attempt.
        log: The output of every task so far.
    """

    root: Path
    secrets: dict = field(default_factory=dict)
    prepare_process: Callable = prepare_host_process
    executed_tasks: list = field(default_factory=list)
    log: str = ""

    def run_pipeline(self, pipeline_file, run_id="run-1", on_task_start=lambda name, process: None):
        """Run the pipeline to its end. `on_task_start` gets each task's name and its Popen."""
        _, platform_spec = YAML(typ="safe").load_all(pipeline_file)
        pod_specs = platform_spec["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        self.executed_tasks = []

        def create_handler(full_command, env_vars, **_):
            env = env_vars | self._get_pod_variables(pod_specs[f"exec-{full_command[1]}"], run_id)
            return mock.Mock(run=lambda: self._run_task(full_command, env, on_task_start))

        runner = local.SubprocessRunner(use_venv=False)
        local.init(runner, str(self.root), str(self.root / "workspace"), enable_caching=True)
        with mock.patch.object(subprocess_task_handler, "SubprocessTaskHandler", create_handler):
            components.load_component_from_file(str(pipeline_file))()

    def get_output(self, task_name, port="out"):
        """Return the path of an output of the task's latest execution."""
        return max(self.root.glob(f"*/{task_name}/{port}"), key=lambda path: path.stat().st_mtime)

    def _get_pod_variables(self, pod_spec, run_id):
        """Return the environment variables that Kubernetes and Kubeflow would add."""
        fields = {"metadata.labels['pipeline/runid']": run_id}
        return {
            **{item["name"]: fields[item["fieldPath"]] for item in pod_spec["fieldPathAsEnv"]},
            **{
                key["envVar"]: self.secrets[secret["secretName"]][key["secretKey"]]
                for secret in pod_spec.get("secretAsEnv", [])
                for key in secret["keyToEnv"]
            },
            "MLFLOW_RUN_ID": "set-by-the-kubeflow-mlflow-plugin",
        }

    def _run_task(self, command, env, on_task_start):
        """Run `command` in a new directory that contains only its declared inputs."""
        task_name = command[1]
        self.executed_tasks.append(task_name)
        with tempfile.TemporaryDirectory() as temporary_directory:
            pod_directory = Path(temporary_directory)
            command, outputs = _localize_artifacts(command, pod_directory)
            command, env = self.prepare_process(command, pod_directory, env)
            log_file = pod_directory / "log"
            with (
                log_file.open("w") as log,
                subprocess.Popen(
                    command,
                    cwd=pod_directory,
                    env=env,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                ) as process,
            ):
                on_task_start(task_name, process)
            task_log = log_file.read_text()
            self.log += task_log
            print(task_log)
            if process.returncode:
                return status.Status.FAILURE
            for pod_path, stored_path in outputs.items():
                assert pod_path.exists(), f"{task_name} did not write {pod_path.name}"
                copy_artifact(pod_path, stored_path)
        return status.Status.SUCCESS


def _localize_artifacts(command, pod_directory):
    """Copy the inputs of `command` into `pod_directory`, and point its paths there.

    Returns the new command, and the stored path of each output by its path in the pod.
    """
    command = list(command)
    outputs = {}
    for index, argument in enumerate(command):
        if command[index - 1] == "--path":
            port, _, stored_path = argument.partition("=")
            pod_path = pod_directory / "files" / port
            command[index] = f"{port}={pod_path}"
            if Path(stored_path).exists():
                copy_artifact(Path(stored_path), pod_path)
            else:
                outputs[pod_path] = Path(stored_path)
        elif command[index - 1] == "--executor-input":
            stored_path = YAML(typ="safe").load(argument)["outputs"]["outputFile"]
            pod_path = pod_directory / "executor_output.json"
            command[index] = argument.replace(stored_path, str(pod_path))
            outputs[pod_path] = Path(stored_path)
    return command, outputs
