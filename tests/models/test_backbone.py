"""The values of train.backbone and train.backbone_weights."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from flawline import FlawlineError
from flawline.models.backbone import create_backbone


def test_backbone_loads_local_file_and_rejects_file_of_another_model(tmp_path):
    expected = timm.create_model("test_resnet").state_dict()
    weights_file = str(tmp_path / "model.safetensors")
    save_file(expected, weights_file)
    backbone, _ = create_backbone("test_resnet", 3, 8, weights_file)
    assert all(torch.equal(value, expected[name]) for name, value in backbone.state_dict().items())
    with pytest.raises(FlawlineError, match="does not contain weights for resnet18"):
        create_backbone("resnet18", 3, 8, weights_file)


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        ("resnet19", "random", "no model called 'resnet19'"),
        ("resnet18.nonsense", "random", "resnet18.nonsense"),
        ("test_vit", "random", "ends in strides"),
        ("test_resnet", "missing.pt", "missing.pt does not exist"),
    ],
)
def test_invalid_backbone_error_names_parameter_and_cause(name, weights, message):
    with pytest.raises(FlawlineError, match=f"train.backbone.*{message}"):
        create_backbone(name, 1, 8, weights)
