"""A fake Kubeflow Pipelines API on loopback, which serializes kfp-server-api's models."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api as models

_API_PREFIX = "/pipeline/apis/v2beta1/"


def make_run(state, **task_states):
    """Return a V2beta1Run in `state`. A `_` in a task's name becomes `-`."""
    details = [
        models.V2beta1PipelineTaskDetail(display_name=name.replace("_", "-"), state=task_state)
        for name, task_state in task_states.items()
    ]
    return models.V2beta1Run(
        state=state, run_details=models.V2beta1RunDetails(task_details=details)
    )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api = self.server.api
        url = urlsplit(self.path)
        api.headers.append(self.headers)
        if api.error_response:
            return self._send_response(*api.error_response)
        if url.path == f"{_API_PREFIX}experiments":
            query = dict(parse_qsl(url.query))
            name = json.loads(query["filter"])["predicates"][0]["stringValue"]
            key = name, query.get("namespace")
            matches = [
                experiment
                for experiment in api.experiments
                if (experiment.display_name, experiment.namespace) == key
            ]
            return self._send_response(200, models.V2beta1ListExperimentsResponse(matches or None))
        if url.path == f"{_API_PREFIX}runs/id-1":
            run = api.run_responses.pop(0)
            return self._send_response(200, run) if run else self._send_response(503, "")
        return self._send_response(404, "Not found")

    def do_POST(self):
        api = self.server.api
        api.headers.append(self.headers)
        model_name, resources, id_field = {
            "experiments": ("V2beta1Experiment", api.experiments, "experiment_id"),
            "runs": ("V2beta1Run", api.runs, "run_id"),
            "recurringruns": ("V2beta1RecurringRun", api.recurring_runs, "recurring_run_id"),
        }[self.path.removeprefix(_API_PREFIX)]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        assert json.loads(body).keys() <= set(getattr(models, model_name).attribute_map.values())
        api.bodies.append(body.decode())
        resource = models.ApiClient().deserialize(SimpleNamespace(data=body), model_name)
        resources.append(resource)
        setattr(resource, id_field, f"id-{len(resources)}")
        self._send_response(200, resource)

    def _send_response(self, status, content):
        if not isinstance(content, str):
            content = json.dumps(models.ApiClient().sanitize_for_serialization(content))
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


@contextmanager
def start_fake_kubeflow():
    """Yield the server's state, which has its URL as `host`.

    It records the `experiments`, `runs` and `recurring_runs` that are created, and the requests'
    `headers` and `bodies`. Each query of the first run pops `run_responses`, where None gives
    HTTP 503. If `error_response` is set to a status and a body, every GET returns it.
    """
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        list_names = ("experiments", "runs", "recurring_runs", "run_responses", "headers", "bodies")
        host = f"http://127.0.0.1:{server.server_port}/pipeline"
        server.api = SimpleNamespace(
            host=host, error_response=None, **{name: [] for name in list_names}
        )
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.api
        finally:
            server.shutdown()
