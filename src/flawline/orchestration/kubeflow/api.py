"""A Kubeflow Pipelines API client. `kfp.Client` has no timeouts, and hangs on a dead host."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kfp_server_api as kfp
import urllib3
from ruamel.yaml import YAML

from flawline.config.cluster import Cluster
from flawline.utils.errors import FlawlineError

_IN_CLUSTER_HOST = "http://ml-pipeline.kubeflow.svc.cluster.local:8888"
_IN_CLUSTER_TOKEN_FILE = Path("/var/run/secrets/kubeflow/pipelines/token")
# Connect and read timeouts, in seconds.
_QUERY_TIMEOUT = (5, 10)
_CREATE_TIMEOUT = (5, 120)
_AUTHENTICATION_REMEDY = (
    "Check the namespace, and set KFP_TOKEN, KFP_COOKIES or KF_PIPELINES_SA_TOKEN_PATH."
)


class KubeflowClient:
    """The API of the Kubeflow that `cluster` names. A failed request raises FlawlineError."""

    def __init__(self, cluster: Cluster) -> None:
        if not cluster.host and not _IN_CLUSTER_TOKEN_FILE.is_file():
            raise FlawlineError(
                "No Kubeflow host is set, and this is not a Kubeflow pod. Set host in cluster.yaml."
            )
        self.host = (cluster.host or _IN_CLUSTER_HOST).rstrip("/")
        self._cluster = cluster
        configuration = kfp.Configuration(self.host)
        configuration.ssl_ca_cert = cluster.ca_file
        configuration.retries = False  # also disables redirects, which lead to a sign-in page
        self._client = kfp.ApiClient(configuration, cookie=_read_header_variable("KFP_COOKIES"))

    def get_or_create_experiment(self) -> str:
        """Return the id of the experiment `cluster.experiment`, which is created if missing."""
        name = self._cluster.experiment
        namespace = self._cluster.namespace
        api = kfp.ExperimentServiceApi(self._client)
        predicate = {"key": "display_name", "operation": "EQUALS", "stringValue": name}
        response = self._send_request(
            api.experiment_service_list_experiments,
            filter=json.dumps({"predicates": [predicate]}),
            namespace=namespace,
        )
        if response.experiments:
            return response.experiments[0].experiment_id
        experiment = kfp.V2beta1Experiment(display_name=name, namespace=namespace)
        response = self._create_resource(api.experiment_service_create_experiment, experiment)
        return response.experiment_id

    def start_run(self, name: str, experiment_id: str, pipeline_yaml: str) -> str:
        """Start a run of the compiled pipeline, and return the run's id."""
        run = kfp.V2beta1Run(**self._build_run_fields(name, experiment_id, pipeline_yaml))
        api = kfp.RunServiceApi(self._client)
        return self._create_resource(api.run_service_create_run, run).run_id

    def schedule_runs(self, name: str, experiment_id: str, pipeline_yaml: str, cron: str) -> str:
        """Create a recurring run on the six-field schedule `cron`, and return its id."""
        run = kfp.V2beta1RecurringRun(
            **self._build_run_fields(name, experiment_id, pipeline_yaml),
            trigger=kfp.V2beta1Trigger(cron_schedule=kfp.V2beta1CronSchedule(cron=cron)),
            mode=kfp.RecurringRunMode.ENABLE,
            max_concurrency="1",
            no_catchup=True,
        )
        api = kfp.RecurringRunServiceApi(self._client)
        response = self._create_resource(api.recurring_run_service_create_recurring_run, run)
        return response.recurring_run_id

    def get_run(self, run_id: str) -> Any:
        """Return the current `V2beta1Run` of `run_id`."""
        return self._send_request(kfp.RunServiceApi(self._client).run_service_get_run, run_id)

    def _build_run_fields(
        self, name: str, experiment_id: str, pipeline_yaml: str
    ) -> dict[str, Any]:
        """Return the fields that a run and a recurring run have in common."""
        pipeline_spec, platform_spec = YAML(typ="safe").load_all(pipeline_yaml)
        params = pipeline_spec["root"]["inputDefinitions"]["parameters"]["params"]["defaultValue"]
        return {
            "display_name": name,
            "experiment_id": experiment_id,
            "service_account": self._cluster.service_account,
            "pipeline_spec": {"pipeline_spec": pipeline_spec, "platform_spec": platform_spec},
            "runtime_config": kfp.V2beta1RuntimeConfig(
                {"params": params}, self._cluster.pipeline_root
            ),
        }

    def _read_token(self) -> str | None:
        """Return the bearer token. Kubernetes rotates its file, so each request reads it again."""
        if token := _read_header_variable("KFP_TOKEN"):
            return token
        if token_file := os.environ.get("KF_PIPELINES_SA_TOKEN_PATH"):
            return Path(token_file).read_text().strip()
        # The pod's token is sent to a configured host only if the variable above names its file.
        return None if self._cluster.host else _IN_CLUSTER_TOKEN_FILE.read_text().strip()

    def _create_resource(self, method: Callable[..., Any], body: Any) -> Any:
        return self._send_request(method, body, timeout=_CREATE_TIMEOUT)

    def _send_request(
        self,
        method: Callable[..., Any],
        *arguments: Any,
        timeout: tuple[int, int] = _QUERY_TIMEOUT,
        **query: Any,
    ) -> Any:
        """Call the generated API `method` with the current token, and return its response."""
        if token := self._read_token():
            self._client.set_default_header("Authorization", f"Bearer {token}")
        try:
            response = method(*arguments, **query, _request_timeout=timeout)
        except kfp.ApiException as error:
            raise FlawlineError(f"{self.host} {_describe_api_error(error)}") from None
        except urllib3.exceptions.HTTPError as error:
            raise FlawlineError(
                f"{self.host} does not respond ({type(error).__name__}). "
                "Check the host and the connection."
            ) from None
        if not self._client.last_response.data.lstrip().startswith("{"):
            raise FlawlineError(
                f"{self.host} returned a web page instead of JSON. {_AUTHENTICATION_REMEDY}"
            )
        return response


def _read_header_variable(variable: str) -> str | None:
    """Return the value of the environment `variable` for an HTTP header, or None if it is empty."""
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):  # urllib3's error would print the secret
        raise FlawlineError(
            f"{variable} contains a line break or a non-ASCII character. Copy its value again."
        )
    return value or None


def _describe_api_error(error: Any) -> str:
    """Return the cause of a `kfp.ApiException` and its remedy, to follow the host's name."""
    if not error.status:
        return "has a certificate that is not trusted. Set ca_file in cluster.yaml."
    if error.status in (401, 403) or 300 <= error.status < 400:
        return f"requires valid credentials (HTTP {error.status}). {_AUTHENTICATION_REMEDY}"
    try:
        return f"rejected the request (HTTP {error.status}): {json.loads(error.body)['message']}"
    except (ValueError, KeyError, TypeError):
        return f"returned HTTP {error.status}. Check the host: its path often ends in /pipeline."
