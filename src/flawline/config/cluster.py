"""The schema of `cluster.yaml`: a Kubeflow run's services and resources. None affects the model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from flawline.config.base import Address, Section
from flawline.config.files import merge_configs, read_mapping, validate_config

CLUSTER_FILE = "cluster.yaml"

Url = Annotated[Address, Field(pattern=r"^https?://[^\s?#]+$")]
DnsName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$")]
ByteQuantity = Annotated[str, Field(pattern=r"^\d+[MGT]i?$")]
CpuQuantity = Annotated[float, Field(ge=0.1, le=1024)]


class Toleration(Section):
    """A Kubernetes toleration, which lets a pod run on nodes with the matching taint."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class Pod(Section):
    """The resources and the scheduling constraints of a stage's pod."""

    cpu: CpuQuantity = 2.0
    memory: ByteQuantity = "8Gi"
    disk: ByteQuantity | None = None
    """size of a volume for temporary files, such as S3 downloads; null uses the node's disk"""
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    """Kubernetes tolerations, each with key, operator, value and effect"""


class TrainingPod(Pod):
    """A pod that trains, and may have GPUs."""

    cpu: CpuQuantity = 8.0
    memory: ByteQuantity = "16Gi"
    gpus: Annotated[int, Field(ge=0, le=64)] = 1
    """number of GPUs, all on one node; each batch is split across them"""
    gpu_type: Annotated[str, Field(min_length=1)] = "nvidia.com/gpu"
    """Kubernetes resource name; select a GPU model with node_selector"""
    shared_memory: ByteQuantity | None = "2Gi"
    """size of /dev/shm, which the data loader's workers use; null keeps the default"""


class Cluster(Section):
    """The content of `cluster.yaml`."""

    format: Literal[1] = 1
    """format version of this file"""
    host: Url | None = None
    """URL of the Kubeflow Pipelines API, such as https://kubeflow.example.com/pipeline"""
    ca_file: str | None = None
    """CA certificate file, if the host's certificate is from a private authority"""
    namespace: DnsName | None = None
    """namespace of your profile, on a multi-user Kubeflow"""
    experiment: Annotated[str, Field(min_length=1, max_length=128)] = "flawline"
    image: Annotated[str, Field(pattern=r"^\w[\w./:@-]*$")] = "flawline:latest"
    """container image from `make images`, in a registry that the cluster can reach"""
    pull_secrets: list[DnsName] = []
    service_account: DnsName | None = None
    pipeline_root: Annotated[Address, Field(pattern=r"^(s3|minio|gs)://")] | None = None
    """URI under which Kubeflow stores the stages' outputs; null uses the cluster's default"""
    storage: Annotated[Address, Field(pattern=r"^s3://[^/]")] | None = None
    """s3:// prefix for uploaded data, checkpoints and the split manifest"""
    s3_endpoint: Url | None = None
    """S3 endpoint URL from inside the pods; null uses AWS"""
    s3_region: DnsName | None = None
    s3_secret: DnsName | None = None
    """name of a secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"""
    mlflow_uri: Url | None = None
    """MLflow server URL from inside the pods"""
    mlflow_secret: DnsName | None = None
    """name of a secret with MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"""
    mlflow_token_secret: DnsName | None = None
    """name of a secret with MLFLOW_TRACKING_TOKEN, as an alternative to mlflow_secret"""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """number of retries of a failed or evicted stage; train and prune resume from a checkpoint"""
    training: TrainingPod = TrainingPod()
    """pods of the train and prune stages"""
    other: Pod = Pod()
    """pods of all other stages"""


def load_cluster(path: Path | None, overlays: list[dict[str, Any]]) -> Cluster:
    """Return the validated settings in the file `path`, with `overlays` applied in order.

    Without `path`, the working directory's `cluster.yaml` is used if it exists, else the defaults.
    """
    cluster_file = path or Path(CLUSTER_FILE)
    values = read_mapping(cluster_file) if path or cluster_file.exists() else {}
    return validate_config(Cluster, merge_configs(values, *overlays), cluster_file)
