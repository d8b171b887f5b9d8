"""The data and `train.anomaly` select the training mode."""

from types import SimpleNamespace

import pytest

from flawline import FlawlineError
from flawline.config.train import TrainParams
from flawline.engine.training_mode import select_training_mode


def select_mode(defective_count, good_count, **settings):
    label_lists = [[0]] * defective_count + [[]] * good_count
    records = [SimpleNamespace(labels=labels) for labels in label_lists]
    return select_training_mode(TrainParams.model_validate(settings), records)


@pytest.mark.parametrize(
    ("defective_count", "good_count", "settings", "expected"),
    [
        (0, 5, {}, "anomaly"),
        (0, 5, {"network": {"head": "rcnn"}}, "anomaly"),
        (50, 50, {"network": {"head": "anomaly"}}, "anomaly"),
        (1, 20, {}, "hybrid"),
        (20, 900, {}, "hybrid"),
        (21, 900, {"anomaly": "on"}, "hybrid"),
        (21, 900, {}, "supervised"),
        (5, 19, {}, "supervised"),
        (5, 900, {"anomaly": "off"}, "supervised"),
        (5, 900, {"network": {"head": "anchor"}}, "supervised"),
    ],
)
def test_the_mode_follows_the_counts(defective_count, good_count, settings, expected):
    assert select_mode(defective_count, good_count, **settings) == expected


@pytest.mark.parametrize(
    ("defective_count", "good_count", "anomaly", "message"),
    [(0, 5, "off", "no labelled defect"), (5, 0, "on", "needs good parts")],
)
def test_a_setting_that_the_data_cannot_meet_is_named(
    defective_count, good_count, anomaly, message
):
    with pytest.raises(FlawlineError, match=message):
        select_mode(defective_count, good_count, anomaly=anomaly)
