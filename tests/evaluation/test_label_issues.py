"""Suspected label errors."""

from support.evaluation import make_record
from support.structures import make_prediction

from flawline.evaluation.label_issues import find_label_issues
from flawline.evaluation.predictions import SplitPredictions

BOX = (0, 0, 20, 20)
OTHER_BOX = (50, 50, 70, 70)


def test_high_confidence_contradictions_are_listed_by_descending_score():
    cases = [
        (make_record("correct", [BOX]), make_prediction((*BOX, 0, 0.5))),
        (make_record("missing label", [BOX]), make_prediction((*OTHER_BOX, 1, 0.75))),
        (make_record("wrong class", [BOX]), make_prediction((*BOX, 1, 0.875))),
        (make_record("low confidence"), make_prediction((*BOX, 0, 0.25))),
    ]
    records, predictions = map(list, zip(*cases, strict=True))
    issues = find_label_issues(SplitPredictions(records, ["pit", "dent"], predictions))
    assert [(issue.record.name, issue.reason) for issue in issues] == [
        ("wrong class", "dent detected where the label is pit"),
        ("missing label", "dent detected where there is no label"),
    ]
