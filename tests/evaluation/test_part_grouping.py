"""Verdicts by part."""

import numpy as np
import pytest
from support.evaluation import make_record

from flawline import FlawlineError
from flawline.config.files import validate_config
from flawline.config.params import EvaluateParams, Params
from flawline.evaluation.parts import PartGrouping, create_part_config
from flawline.evaluation.verdicts import PartScores
from flawline.inference.bundle import PartConfig

PART_PARAMS = EvaluateParams(verdict_unit="part")


def make_records(part_ids):
    return [make_record(f"{index}.png", part_id=part_id) for index, part_id in enumerate(part_ids)]


@pytest.mark.parametrize(("part_ids", "expected"), [("aabbccc", 2), ("abbc", 1), ("abbb", 3)])
def test_image_count_defaults_to_the_most_common_one(part_ids, expected):
    config = create_part_config(PART_PARAMS, make_records(part_ids), "folder")
    assert config == PartConfig("folder", expected)


def test_image_without_a_part_is_an_error():
    records = make_records(["a", None])
    assert create_part_config(EvaluateParams(), records, "folder") is None
    with pytest.raises(FlawlineError, match=r"no part for 1 of 2 images, such as 1\.png"):
        create_part_config(PART_PARAMS, records, "folder")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"verdict_unit": "part"}, "ingest.group_by is null"),
        ({"min_area_mm2": {"pit": 1}}, "evaluate.mm_per_pixel is null"),
    ],
)
def test_setting_without_its_prerequisite_is_an_error(settings, expected):
    with pytest.raises(FlawlineError, match=expected):
        validate_config(Params, {"evaluate": settings}, "params.yaml")


def test_part_is_stopped_by_any_image_or_by_a_missing_one():
    records = make_records("ababccdd")
    records[-1].digest = records[-2].digest  # a copy does not complete the part
    grouping = PartGrouping.from_records(records, PartConfig("folder", 2))
    scores = np.array([[0.1], [0.2], [0.9], [0.3], [0.1], [0.1], [0.2], [0.2]])
    image_scores = PartScores(np.arange(8)[:, None] < 2, scores, grouping.part_indices)
    thresholds = np.array([0.5])
    for verdicts in (
        image_scores.merge_images(grouping).apply_thresholds(thresholds),
        image_scores.apply_thresholds(thresholds).merge_images(grouping),
    ):
        assert verdicts.is_defective.tolist() == [True, True, False, False]
        assert verdicts.is_stopped.tolist() == [True, False, False, True]
    part_scores = image_scores.merge_images(grouping, stop_incomplete=False)
    assert part_scores.scores.ravel().tolist() == [0.9, 0.3, 0.1, 0.2]
