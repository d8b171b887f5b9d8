import pytest
import torch

from flawline.models.attention import add_attention
from flawline.models.backbone import create_backbone


@pytest.mark.parametrize("name", ["mobilenetv4_conv_small", "test_resnet"])
def test_attention_starts_as_the_identity_and_affects_all_later_stages(name):
    backbone = create_backbone(name, 1, 4)[0].eval()
    pixels = torch.randn(1, 1, 64, 64)
    original_features = backbone(pixels)
    add_attention(backbone)
    assert list(map(torch.equal, backbone(pixels), original_features)) == [True] * 4

    gate_biases = [bias for key, bias in backbone.named_parameters() if key.endswith("fc2.bias")]
    assert len(gate_biases) == 4
    gate_biases[0].data.fill_(-30)
    assert list(map(torch.equal, backbone(pixels), original_features)) == [False] * 4
