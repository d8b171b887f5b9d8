"""`POST /inspect-part`, and the page's polygons, on a hand-made bundle."""

import cv2
import pytest
import requests
from playwright.sync_api import expect
from support import servers
from support.map_bundles import make_image, write_anomaly_bundle

from flawline import Inspector
from flawline.inference.bundle import PartConfig
from flawline.inference.rules import Rules
from flawline.serving.app import MAX_PART_IMAGE_COUNT

GOOD, OTHER_GOOD, DEFECTIVE = (
    cv2.imencode(".png", make_image(level))[1].tobytes() for level in (50, 100, 255)
)


@pytest.fixture(scope="module")
def part_bundle(tmp_path_factory):
    fields = {"parts": PartConfig("folder", 2), "rules": Rules(mm_per_pixel=0.5)}
    return write_anomaly_bundle(tmp_path_factory.mktemp("bundle"), **fields)


@pytest.fixture(scope="module")
def server(part_bundle, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    with servers.start_serve_command(part_bundle, directory, "--max-megabytes", 1) as uri:
        yield uri
    assert "Traceback" not in (directory / "server.log").read_text()


def post_part(server, contents, query="", headers=None):
    files = [("image", content) for content in contents]
    return requests.post(f"{server}/inspect-part{query}", files=files, headers=headers)


def read_samples(server, *names):
    lines = requests.get(f"{server}/metrics").text.splitlines()
    samples = dict(line.rsplit(" ", 1) for line in lines)
    return [float(samples.get(f"flawline_{name}", 0)) for name in names]


@pytest.mark.parametrize("min_score", [None, 0.01, 1])
def test_part_has_the_same_result_as_in_python_and_is_counted(server, part_bundle, min_score):
    names = (
        'parts_total{verdict="fail"}',
        'inspections_total{verdict="pass"}',
        'inspections_total{verdict="fail"}',
        'defects_total{label="anomaly"}',
    )
    initial_counts = read_samples(server, *names)
    contents = [OTHER_GOOD, DEFECTIVE]
    response = post_part(server, contents, f"?min_score={min_score}" if min_score else "")
    expected = Inspector.load(part_bundle).inspect_part(contents, min_score)
    assert (response.status_code, response.json()) == (200, expected.to_dict())
    assert read_samples(server, *names) == [count + 1 for count in initial_counts]


@pytest.mark.parametrize(
    ("contents", "query", "headers", "status_code"),
    [
        ([], "", None, 422),
        ([GOOD], "", None, 422),
        ([GOOD, GOOD], "", None, 422),
        ([GOOD, OTHER_GOOD, b"not an image"], "", None, 422),
        ([GOOD, OTHER_GOOD], "?images_per_part=3", None, 422),
        ([GOOD, OTHER_GOOD], "?images_per_part=0", None, 422),
        ([GOOD, OTHER_GOOD], "", {"origin": "null"}, 403),
        ([bytes(600_000)] * 2, "", None, 413),
        ([b"1"] * (MAX_PART_IMAGE_COUNT + 1), "", None, 400),
    ],
)
def test_invalid_part_is_an_error_and_is_counted(server, contents, query, headers, status_code):
    names = 'parts_total{verdict="error"}', f'refusals_total{{status="{status_code}"}}'
    initial_counts = read_samples(server, *names)
    response = post_part(server, contents, query, headers)
    assert (response.status_code, response.json()["verdict"]) == (status_code, "error")
    assert "images" in response.json()
    assert read_samples(server, *names) == [count + 1 for count in initial_counts]


def test_part_needs_the_token(part_bundle, tmp_path):
    token = "a-token-for-the-tests"
    with servers.start_serve_command(part_bundle, tmp_path, env={"FLAWLINE_TOKEN": token}) as uri:
        assert post_part(uri, [GOOD, OTHER_GOOD]).status_code == 401
        response = post_part(uri, [GOOD, OTHER_GOOD], headers={"authorization": f"Bearer {token}"})
        assert response.json()["verdict"] == "pass"


def test_page_shows_the_score_the_sizes_and_the_polygon(server, page):
    page.goto(server)
    page.set_input_files("#image", {"name": "a.png", "mimeType": "image/png", "buffer": DEFECTIVE})
    expect(page.locator("#score")).to_have_text("Score 0.95")
    expect(page.locator("#defects li")).to_contain_text("mm²")
    script = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
        .data.some((value, index, data) => index % 4 == 2 && value - data[index - 2] > 100)"""
    assert page.locator("canvas").evaluate(script)  # only the polygon is bluish


def test_openapi_describes_the_part_route(server):
    document = requests.get(f"{server}/openapi.json").json()
    assert "/inspect-part" in document["paths"]
    assert "polygon" in document["components"]["schemas"]["Defect"]["properties"]
