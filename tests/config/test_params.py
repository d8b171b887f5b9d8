"""The validators of the params schema, and the repository's `params.yaml`."""

import re
from pathlib import Path

import pytest

from flawline import FlawlineError
from flawline.config.files import load_params, validate_config
from flawline.config.params import Params


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ingest": {"group_by": "("}}, "ingest.group_by is '(', which is neither"),
        (
            {"evaluate": {"ignore": [[5, 0, 1, 9]]}},
            "evaluate.ignore.0 is [5.0, 0.0, 1.0, 9.0], which is not a region",
        ),
        (
            {"train": {"network": {"neck": "fusion"}}, "anchors": {"strides": [8]}},
            "anchors.strides is [8], but the fusion neck has one level",
        ),
        (
            {"train": {"network": {"neck": "pan", "head": "retinanet"}}},
            "train.network.neck is pan and anchors.strides is [], but the retinanet head",
        ),
        (
            {"train": {"network": {"head": "anchor"}}, "prune": {"mirrors": True}},
            "needs the distance head without the kl loss, and train.network.head is anchor",
        ),
        ({"train": {"loss": {"box": "kl"}}, "prune": {"mirrors": True}}, "train.loss.box kl"),
    ],
)
def test_validator_error_names_the_key_and_its_value(values, message):
    with pytest.raises(FlawlineError, match=re.escape(message)):
        validate_config(Params, values, "params.yaml")


def test_neck_is_not_checked_for_a_head_without_a_network():
    params = Params.model_validate({"train": {"network": {"neck": "fusion", "head": "svm"}}})
    assert params.anchors.strides == []


def test_repository_params_are_valid_and_list_every_key():
    params = load_params(Path(__file__).parents[2] / "params.yaml")
    assert params.model_dump(exclude_unset=True) == params.model_dump()
