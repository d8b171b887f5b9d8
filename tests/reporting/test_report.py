"""The HTML report, in a browser."""

import json
from dataclasses import replace

from support.commands import run_command

from flawline.inference.bundle import Manifest

MARKUP_CLASS_NAME = '<img src=x onerror="document.title=1"> 裂纹 @$[1]$'


def insert_markup(workspace):
    """Rename the class `crack`, and the images' directory, to text that is also HTML."""
    prune_directory = workspace / "artifacts/prune"
    manifest = Manifest.read(prune_directory)
    replace(manifest, classes=[MARKUP_CLASS_NAME, *manifest.classes[1:]]).write(prune_directory)
    for name in ("ingest/index.json", "prune/records/ingest/record.json"):
        path = workspace / "artifacts" / name
        text = path.read_text().replace('"crack"', json.dumps(MARKUP_CLASS_NAME))
        path.write_text(text.replace("JPEGImages/", "<script>document.title=1</script>"))


def test_report_matches_the_results_and_escapes_user_text(clone, page):
    insert_markup(clone)
    rules = {
        "ignore": [[0, 0, 12, 96]],
        "min_size": {MARKUP_CLASS_NAME: 8},
        "min_count": {"pit": 2},
    }
    (clone / "params.yaml").write_text(json.dumps({"evaluate": {"by_class": True, **rules}}))
    run_command("flawline", "evaluate", cwd=clone)
    run_command("flawline", "register", cwd=clone)  # MLflow rejects this name in a metric's key

    metrics = json.loads((clone / "reports/metrics.json").read_text())
    manifest = json.loads((clone / "artifacts/evaluate/model/bundle.json").read_text())
    lines = (clone / "artifacts/evaluate/predictions.jsonl").read_text().splitlines()
    verdicts = [result["verdict"] for result in map(json.loads, lines) if result["defective"]]
    escape_count = verdicts.count("pass")
    unset_rules = {"min_length_mm": {}, "min_width_mm": {}, "min_area_mm2": {}}
    assert manifest["rules"] == rules | unset_rules | {"mm_per_pixel": None}
    assert metrics["escape_rate"] == escape_count / len(verdicts)

    # The page loads nothing else, and runs no script.
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto((clone / "reports/report.html").as_uri())
    assert [url for url in requested_urls if not url.startswith("data:")] == [page.url]
    assert page.title() == "Flawline report"

    # The decision comes first, and the headline metrics are those of metrics.json.
    assert page.locator("h2").first.inner_text() == page.inner_text("#decision h2")
    assert page.get_attribute("#decision", "class") == metrics["decision"]
    assert f"{escape_count} of {len(verdicts)} images" in page.inner_text("#decision")
    assert page.inner_text("#map50 b") == f"{metrics['map50']:.3f}"
    assert page.inner_text("#escape_rate b") == f"{metrics['escape_rate']:.1%}"
    assert f"to {metrics['escape_rate_high']:.1%}" in page.inner_text("#escape_rate")
    assert page.inner_text("#latency_ms b") == f"{metrics['latency_ms']:.2f} ms"
    assert "synthetic" in page.locator(".notice").first.inner_text()

    # Class names and file names appear as text.
    class_name, threshold = page.locator("#classes td").all_inner_texts()[:2]
    assert class_name == MARKUP_CLASS_NAME
    assert threshold == f"{manifest['class_thresholds'][MARKUP_CLASS_NAME]:.3f}"
    assert MARKUP_CLASS_NAME in page.inner_text("#rules")
    assert "<script>" in page.inner_text("#correct-rejects")

    # The tables agree with each other and with the bundle.
    assert page.locator("#rates th").first.inner_text() == "By image"
    rate_cells = page.locator("#rates td").all_inner_texts()
    unaltered_rates = page.locator("#conditions td").all_inner_texts()[1:3]
    assert unaltered_rates == [rate_cells[1], rate_cells[5]]
    assert "of the original brightness" in page.inner_text("#operating-range")
    assert "evaluate.threshold=" in page.inner_text("#operating-points")
    assert page.inner_text("#nms .selected td") == str(manifest["nms_iou"])

    # The boxes and the images render, and the page fits a phone's screen.
    assert page.locator("rect.detection").first.is_visible()
    assert page.locator("rect.ground-truth").first.is_visible()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
