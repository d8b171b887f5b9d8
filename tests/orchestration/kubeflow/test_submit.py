"""`flawline submit`, against a fake Kubeflow API and a real S3 server."""

import json

import pytest
from google.protobuf.json_format import ParseDict
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec
from support import servers
from support.commands import run_command
from support.datasets import write_voc_image
from support.fake_kubeflow import make_run, start_fake_kubeflow


@pytest.fixture
def api():
    with start_fake_kubeflow() as api:
        yield api


@pytest.fixture
def submit(api, tmp_path):
    """A function that runs `flawline submit` in a new workspace whose host is `api`."""
    run_command("flawline", "init", tmp_path, "--data", "s3://plant/images")
    (tmp_path / "cluster.yaml").write_text(
        f"host: {api.host}\nstorage: s3://plant/{tmp_path.name}\nmlflow_uri: http://mlflow:5000\n"
    )
    return lambda *options, **keywords: run_command(
        "flawline", "submit", *options, cwd=tmp_path, **keywords
    )


def get_submitted_params(run):
    return json.loads(run.runtime_config.parameters["params"])


def test_a_run_is_submitted_with_its_options_and_polled_until_it_ends(api, submit):
    api.run_responses += [
        make_run("RUNNING", plan="SUCCEEDED", train="RUNNING", train_driver="SUCCEEDED"),
        None,  # the API is temporarily unavailable
        make_run("SUCCEEDED", plan="SUCCEEDED", train="SUCCEEDED"),
    ]
    options = ["--namespace", "line-3", "--experiment", 'caps "b"', "--name", "first", "--wait"]
    options += ["--set", "train.epochs=7", "--set", "cluster.service_account=runner"]
    result = submit(*options, env={"KFP_TOKEN": "test_secret\n"})
    (run,) = api.runs
    (experiment,) = api.experiments
    assert (experiment.display_name, experiment.namespace) == ('caps "b"', "line-3")
    assert (run.display_name, run.experiment_id, run.service_account) == ("first", "id-1", "runner")
    assert get_submitted_params(run)["train"]["epochs"] == 7
    assert len(ParseDict(run.pipeline_spec["pipeline_spec"], PipelineSpec()).root.dag.tasks) == 9
    assert "kubernetes" in ParseDict(run.pipeline_spec["platform_spec"], PlatformSpec()).platforms
    assert {headers["Authorization"] for headers in api.headers} == {"Bearer test_secret"}
    assert "test_secret" not in result.stdout + result.stderr + "".join(api.bodies)
    link, *progress, _ = result.stdout.splitlines()
    assert link == f"Started: {api.host}/#/runs/details/id-1"
    states = [" ".join(line.split()[1:]) for line in progress]
    assert states == ["plan succeeded", "train running", "train succeeded"]


def test_a_failed_run_fails_the_command(api, submit):
    api.run_responses.append(make_run("FAILED", ingest="FAILED"))
    result = submit("--wait", status=1, env={"KFP_COOKIES": "session=1"})
    assert "ended as failed" in result.stdout
    assert {headers["Cookie"] for headers in api.headers} == {"session=1"}


def test_a_schedule_gets_kubeflows_six_fields(api, submit, tmp_path):
    (tmp_path / "token").write_text("projected\n")
    submit("--schedule", "30 2 * * MON", env={"KF_PIPELINES_SA_TOKEN_PATH": f"{tmp_path}/token"})
    (run,) = api.recurring_runs
    assert (run.trigger.cron_schedule.cron, run.mode) == ("0 30 2 * * MON", "ENABLE")
    assert api.headers[0]["Authorization"] == "Bearer projected"
    assert not api.runs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "train.epochs=0"], "train.epochs is 0"),
        (["--set", "cluster.storage=null"], "needs storage"),
        (
            ["--set", "train.backbone_weights=missing.safetensors"],
            "missing.safetensors does not exist",
        ),
        (["--schedule", "daily"], "five fields"),
        (["--data", "sample.yaml"], "no S3 credentials were found"),
    ],
)
def test_no_request_is_sent_if_validation_fails(api, submit, options, message):
    assert message in submit(*options, status=1).stderr
    assert not api.headers


@pytest.mark.parametrize(
    ("error_response", "message"),
    [
        ((302, ""), "requires valid credentials"),
        ((200, "<html>Sign in</html>"), "returned a web page"),
        ((400, '{"message": "no namespace"}'), "rejected the request (HTTP 400): no namespace"),
    ],
)
def test_an_error_response_is_explained(api, submit, error_response, message):
    api.error_response = error_response
    assert message in submit(status=1).stderr


def test_an_unresponsive_host_times_out(submit):
    with servers.start_unresponsive_server() as host:
        assert f"{host} does not respond" in submit("--host", host, status=1).stderr


def test_local_data_is_uploaded_once_and_a_revision_can_be_named(api, submit, s3, tmp_path):
    write_voc_image(tmp_path / "images", "端盖 1", [])
    run_command("dvc", "add", "images", cwd=tmp_path)
    run_command("git", "add", "--all", cwd=tmp_path)
    run_command("git", "commit", "--message", "Add an image", cwd=tmp_path)

    def submit_local_data(*options):
        result = submit("--data", "images", *options, env=s3.env)
        return get_submitted_params(api.runs[-1])["ingest"]["data"], result.stdout

    first_uri, stdout = submit_local_data()
    assert "2 files uploaded" in stdout
    prefix = first_uri.removeprefix("s3://plant/")
    assert s3.list_keys(prefix) == [
        f"{prefix}/Annotations/端盖 1.xml",
        f"{prefix}/JPEGImages/端盖 1.jpg",
    ]
    write_voc_image(tmp_path / "images", "2", [])
    assert submit_local_data()[0] != first_uri
    revision_uri, stdout = submit_local_data("--data-revision", "HEAD")
    assert revision_uri == first_uri
    assert "0 files uploaded" in stdout
    assert len(api.experiments) == 1
    result = submit("--data", "images", "--data-revision", "nowhere", status=1, env=s3.env)
    assert "cannot fetch images at nowhere" in result.stderr
