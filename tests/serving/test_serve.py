"""`flawline serve` as a process, through HTTP and a browser."""

import socket
import sys
import time

import pytest
import requests
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from support import servers
from support.bundles import copy_bundle
from support.commands import run_command

from flawline.serving.app import MAX_PENDING_REQUESTS

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def server(bundle, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    with servers.start_serve_command(bundle, directory, "--max-megabytes", 1) as uri:
        yield uri
    assert "Traceback" not in (directory / "server.log").read_text()


def read_counter(server, name, **labels):
    """Return the sum of the samples of `flawline_NAME_total` that have `labels`."""
    families = text_string_to_metric_families(requests.get(f"{server}/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"flawline_{name}_total" and labels.items() <= sample.labels.items()
    )


def get_health(server):
    return requests.get(f"{server}/health").json()["status"]


def test_upload_gives_the_same_result_as_the_python_interface(server, inspector, defective_image):
    content = defective_image.read_bytes()
    url = f"{server}/inspect"
    initial_fail_count = read_counter(server, "inspections", verdict="fail")
    for upload in ({"data": content}, {"data": iter([content])}, {"files": {"image": content}}):
        assert requests.post(url, **upload).json() == inspector(defective_image).to_dict()
    response = requests.post(f"{url}?min_score=0", content)
    assert response.json() == inspector(defective_image, 0).to_dict()
    health = {"status": "ok", "model": inspector.model_id, "version": None}
    assert requests.get(f"{server}/health").json() == health
    assert read_counter(server, "inspections", verdict="fail") == initial_fail_count + 4


@pytest.mark.parametrize(
    ("query", "upload", "status"),
    [
        ("", {"data": b"not an image"}, 422),
        ("", {"data": b""}, 422),
        ("", {"files": {"a": b"1", "b": b"2"}}, 400),
        ("", {"data": b"x", "headers": {"content-type": "multipart/form-data"}}, 400),
        ("?min_score=nan", {"data": b"x"}, 422),
        ("", {"data": iter([bytes(600_000)] * 2)}, 413),
        ("", {"data": bytes(1_000_001)}, 413),
        ("", {"files": {"image": bytes(1_000_001)}}, 413),
        ("", {"data": b"x", "headers": {"host": "other.test"}}, 400),
        ("", {"data": b"x", "headers": {"origin": "http://other.test"}}, 403),
        ("", {"data": b"x", "headers": {"origin": "null"}}, 403),
    ],
)
def test_invalid_upload_gets_the_verdict_error_and_is_counted(server, query, upload, status):
    def read_counters():
        error_count = read_counter(server, "inspections", verdict="error")
        return error_count, read_counter(server, "refusals", status=str(status))

    expected = tuple(count + 1 for count in read_counters())
    response = requests.post(f"{server}/inspect{query}", **upload)
    assert (response.status_code, response.json()["verdict"]) == (status, "error")
    assert read_counters() == expected


def test_health_is_refusing_after_three_consecutive_errors(server, defective_image):
    statuses = []
    valid_content = defective_image.read_bytes()
    for content in (valid_content, b"", bytes(1_000_001), b"", valid_content):
        requests.post(f"{server}/inspect", content)
        statuses.append(get_health(server))
    assert statuses == ["ok", "ok", "ok", "refusing", "ok"]


@pytest.mark.parametrize("min_score", [0, 1])
def test_min_score_does_not_change_the_defect_count(server, inspector, defective_image, min_score):
    initial_count = read_counter(server, "defects")
    response = requests.post(
        f"{server}/inspect?min_score={min_score}", defective_image.read_bytes()
    )
    assert response.json() == inspector(defective_image, min_score).to_dict()
    defect_count = len(inspector(defective_image).defects)
    assert read_counter(server, "defects") - initial_count == defect_count > 0


def test_page_from_another_origin_cannot_send_an_image(server, defective_image, tmp_path, page):
    (tmp_path / "index.html").write_text("<p>Another site</p>")
    port = servers.find_free_port()
    origin = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port]
    script = """([url, bytes]) =>
        fetch(url, {method: "POST", mode: "no-cors", body: new Uint8Array(bytes)}).then(() => 0)"""
    fail_count = read_counter(server, "inspections", verdict="fail")
    forbidden_count = read_counter(server, "refusals", status="403")
    with servers.start_process(command, tmp_path, servers.create_http_probe(origin)):
        for url in (origin, origin.replace("127.0.0.1", "localhost"), server):
            page.goto(url)
            page.evaluate(script, [f"{server}/inspect", list(defective_image.read_bytes())])
    assert read_counter(server, "refusals", status="403") == forbidden_count + 2
    assert read_counter(server, "inspections", verdict="fail") == fail_count + 1


def test_unknown_host_name_is_rejected(server):
    assert requests.get(f"{server}/health", headers={"host": "other.test"}).status_code == 400


def test_server_responds_with_503_at_the_limit_of_pending_requests(server, defective_image):
    def wait_for_status(expected):
        for _ in range(50):
            response = requests.post(f"{server}/inspect", defective_image.read_bytes())
            if response.status_code == expected:
                return
            time.sleep(0.1)
        pytest.fail(f"The status is {response.status_code}, and {expected} was expected.")

    address = ("127.0.0.1", int(server.rpartition(":")[2]))
    connections = [socket.create_connection(address) for _ in range(MAX_PENDING_REQUESTS)]
    headers = b"POST /inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
    for connection in connections:
        connection.sendall(headers)  # the body never follows
    wait_for_status(503)
    assert read_counter(server, "refusals", status="503") == 1
    assert get_health(server) == "refusing"
    for connection in connections:
        connection.close()
    wait_for_status(200)


def test_server_does_not_start_beyond_loopback_without_a_token(bundle):
    process = run_command("flawline", "serve", bundle, "--host", "0.0.0.0", status=1)
    assert "set FLAWLINE_TOKEN" in process.stderr


def test_server_does_not_start_on_a_port_in_use(server, bundle):
    port = server.rpartition(":")[2]
    process = run_command("flawline", "serve", bundle, "--port", port, status=1)
    assert "Cannot listen on" in process.stderr


def test_pages_work_offline_with_the_token_and_escape_class_names(
    bundle, defective_image, tmp_path, page
):
    model = copy_bundle(bundle, tmp_path / "model", classes=["<b>a", "<b>b", "<b>c"])
    with servers.start_serve_command(model, tmp_path, env={"FLAWLINE_TOKEN": TOKEN}) as uri:
        for token, status in (("", 401), ("wröng", 401), (TOKEN, 200)):
            headers = {"authorization": f"Bearer {token}".strip()}
            assert requests.get(f"{uri}/metrics", headers=headers).status_code == status
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(uri)
        page.set_input_files("#image", defective_image)
        expect(page.locator("#detail")).to_contain_text("Send the server's token")
        page.fill("#token", TOKEN)
        page.press("#token", "Enter")
        expect(page.locator("#verdict")).to_have_text("fail")
        expect(page.locator("#defects li").first).to_contain_text("<b>")
        expect(page.locator("canvas")).to_be_visible()
        page.click("text=API reference")
        expect(page.locator("h2").first).to_have_text("POST /inspect")
        expect(page.locator("main")).to_contain_text("pass | fail | error")
    assert requested_urls
    assert all(url.startswith(uri) for url in requested_urls)
    assert TOKEN not in (tmp_path / "server.log").read_text()
