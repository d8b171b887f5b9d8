"""Applying `cluster.yaml` to a task's pod."""

from kfp import dsl, kubernetes

from flawline.config.cluster import Cluster, Pod, TrainingPod
from flawline.orchestration.kubeflow.task import STORAGE_VARIABLE
from flawline.utils.provenance import KUBEFLOW_HOST_VARIABLE, KUBEFLOW_RUN_VARIABLE

_TEMPORARY_DIRECTORY = "/scratch"


def configure_pod(task: dsl.PipelineTask, cluster: Cluster, pod: Pod) -> None:
    """Give `task` the resources of `pod`, and the servers, secrets and registry of `cluster`."""
    _configure_resources(task, pod)
    if isinstance(pod, TrainingPod):
        _configure_gpus(task, pod)
    _configure_environment(task, cluster)
    if cluster.pull_secrets:
        kubernetes.set_image_pull_secrets(task, cluster.pull_secrets)
    if "@" not in cluster.image:  # a node may have cached an older image under the same tag
        kubernetes.set_image_pull_policy(task, "Always")


def _configure_resources(task: dsl.PipelineTask, pod: Pod) -> None:
    # No CPU limit: torch and ONNX Runtime count the node's cores, and a quota would throttle them.
    task.set_cpu_request(f"{round(1000 * pod.cpu)}m")
    task.set_memory_request(pod.memory).set_memory_limit(pod.memory)
    for label, value in pod.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    for toleration in pod.tolerations:
        kubernetes.add_toleration(task, **toleration.model_dump())
    if pod.disk:
        kubernetes.add_ephemeral_volume(
            task, "scratch", _TEMPORARY_DIRECTORY, ["ReadWriteOnce"], pod.disk
        )
        task.set_env_variable("TMPDIR", _TEMPORARY_DIRECTORY)


def _configure_gpus(task: dsl.PipelineTask, pod: TrainingPod) -> None:
    if pod.gpus:
        task.set_accelerator_type(pod.gpu_type).set_accelerator_limit(pod.gpus)
        task.set_env_variable("FLAWLINE_PROCESSES", str(pod.gpus))
    if pod.shared_memory:
        kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", pod.shared_memory)


def _configure_environment(task: dsl.PipelineTask, cluster: Cluster) -> None:
    variables = {
        "AWS_ENDPOINT_URL": cluster.s3_endpoint,
        "AWS_DEFAULT_REGION": cluster.s3_region,
        "MLFLOW_TRACKING_URI": cluster.mlflow_uri,
        STORAGE_VARIABLE: cluster.storage,
        KUBEFLOW_HOST_VARIABLE: cluster.host,
    }
    for name, value in variables.items():
        if value:
            task.set_env_variable(name, value)
    for secret, keys in (
        (cluster.s3_secret, ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
        (cluster.mlflow_secret, ["MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"]),
        (cluster.mlflow_token_secret, ["MLFLOW_TRACKING_TOKEN"]),
    ):
        if secret:
            kubernetes.use_secret_as_env(task, secret, {key: key for key in keys})
    # As an argument, the run's id would be part of the cache key.
    run_label = "metadata.labels['pipeline/runid']"
    kubernetes.use_field_path_as_env(task, KUBEFLOW_RUN_VARIABLE, run_label)
