"""The evaluate stage's stored record, and its check of per-class settings."""

from support.commands import run_command

from flawline.structures.records import read_records


def test_record_has_the_stored_keys_of_earlier_releases(workspace):
    details = read_records(workspace / "artifacts/evaluate")["evaluate"].details
    assert set(details["decision"]) == {"standing", "headline", "reasons"}
    condition = details["operating_range"]["conditions"][0]
    assert set(condition) == {"condition", "tolerated", "missed_count", "error_rate"}
    result = details["robustness"][0]
    assert set(result) == {
        "condition",
        "images",
        "escape_rate",
        "false_reject_rate",
        "errors",
        "map50",
    }
    assert set(result["escape_rate"]) == {
        "count",
        "total",
        "parts",
        "value",
        "low",
        "high",
        "bound",
    }


def test_rule_for_an_unknown_class_is_an_error(clone):
    (clone / "params.yaml").write_text("evaluate: {min_size: {Pit: 5}}")
    result = run_command("flawline", "evaluate", cwd=clone, status=1)
    expected = "min_size names 'Pit', which is not a class of the model. Use one of: crack, pit"
    assert expected in result.stderr
