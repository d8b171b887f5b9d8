"""The images on which two models are compared, and the differences that block a promotion."""

from types import SimpleNamespace

import pytest
from support.evaluation import make_record

from flawline.data.split_manifest import DIGEST_LENGTH
from flawline.evaluation.comparison import (
    Difference,
    find_regressed_metric,
    select_unseen_test_images,
)


def test_all_images_of_a_part_that_a_model_has_seen_are_excluded():
    records = [
        make_record(character * 64, split_group=split_group)
        for character, split_group in zip("abcd", [0, 0, 1, 2], strict=True)
    ]
    dataset = SimpleNamespace(
        index=SimpleNamespace(records=records), get_records=lambda split: records
    )
    assert select_unseen_test_images(dataset, {"a" * DIGEST_LENGTH}) == records[2:]


@pytest.mark.parametrize(
    ("escape_change", "map50_change", "expected"),
    [  # Each change is followed by its confidence interval.
        ((0, 0, 0), (0, 0, 0), None),
        ((0.02, -0.1, 0.1), (0.02, -0.1, 0.1), "escapes"),
        ((-0.02, -0.1, 0.1), (-0.02, -0.1, 0.1), None),
        ((0.02, -0.1, 0.1), (0.1, 0.05, 0.2), "escapes"),
        ((-0.2, -0.3, -0.1), (-0.1, -0.2, -0.05), "mAP50"),
    ],
)
def test_more_escapes_or_a_significant_loss_is_a_regression(escape_change, map50_change, expected):
    differences = [
        Difference("escapes", 0, *escape_change, higher_is_better=False),
        Difference("mAP50", 0, *map50_change, higher_is_better=True),
    ]
    assert find_regressed_metric(differences) == expected


def test_no_improvement_compensates_for_more_escapes():
    differences = [
        Difference("escapes", 0, 0.3, low=0, high=0.6, higher_is_better=False),
        Difference("false rejects", 0.5, 0, low=-0.7, high=-0.3, higher_is_better=False),
        Difference("mAP50", 0.5, 0.8, low=0.2, high=0.4, higher_is_better=True),
    ]
    assert find_regressed_metric(differences) == "escapes"
    assert find_regressed_metric(differences[1:]) is None
