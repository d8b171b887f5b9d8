"""The names under which stage records are logged to MLflow."""

from flawline.config.base import Section
from flawline.config.params import Params
from flawline.structures.records import PARAM_SUBSECTIONS, StageRecord, create_class_metrics


def test_subsections_are_flattened_and_other_mappings_are_json():
    train = StageRecord(stage="train", params={"epochs": 3, "loss": {"box": "ciou"}})
    assert train.flatten_params() == {"train.epochs": "3", "train.loss.box": "ciou"}
    ingest = StageRecord(stage="ingest", params={"classes": {"dust": None}})
    assert ingest.flatten_params() == {"ingest.classes": '{"dust": null}'}


def test_param_subsections_match_the_schema():
    subsections = {
        f"{stage}.{key}"
        for stage, section in Params()
        if isinstance(section, Section)
        for key, value in section
        if isinstance(value, Section)
    }
    assert set(PARAM_SUBSECTIONS) == subsections


def test_sanitized_class_names_stay_unique():
    metrics = create_class_metrics("ap50", {"a_b": 0.1, "a b": 0.2, "a/b": 0.3})
    assert metrics == {"ap50.a_b": 0.1, "ap50.a_b.1": 0.2, "ap50.a_b.2": 0.3}
