"""The class scores that decide a verdict, under the rules for tolerated defects."""

from support.structures import make_prediction

from flawline.imaging.preprocess import Preprocessing
from flawline.inference.bundle import Manifest
from flawline.inference.rules import Rules
from flawline.structures.geometry import InputGeometry


def test_class_scores_match_hand_computed_values():
    rules = Rules(ignore=[[0, 0, 20, 100]], min_size={"scratch": 30}, min_count={"pit": 2})
    prediction = make_prediction(
        (5, 5, 10, 10, 0, 1),  # inside the ignored region
        (50, 0, 79, 2, 1, 0.875),  # shorter than min_size
        (30, 5, 35, 10, 0, 0.75),
        (0, 50, 40, 52, 1, 0.625),  # only partly inside the ignored region
        (40, 5, 45, 10, 0, 0.5),
    )
    assert rules.compute_class_scores(prediction, ["pit", "scratch"]).tolist() == [0.5, 0.625]


def test_ignored_detections_cannot_hide_a_defect_by_filling_the_list():
    rules = Rules(ignore=[[0, 0, 20, 20]])
    manifest = Manifest(["a"], Preprocessing(InputGeometry((64, 64)), 1), 0.5, rules=rules)
    ignored_detection = (1, 1, 5, 5, 0, 0.75)
    scores = [
        manifest.compute_class_scores(make_prediction(*[ignored_detection] * count))[0]
        for count in (99, 100)
    ]
    assert scores == [0, 0.75]
