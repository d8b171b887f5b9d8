import math

import pytest
import torch

from flawline.engine.precision import autocast_context

CPU = torch.device("cpu")


def test_depthwise_convolution_runs_in_float32_on_cpu():
    features = torch.full((1, 4, 2, 2), 1 + 2**-12)  # bfloat16 would round this to 1
    dense = torch.nn.Conv2d(4, 4, 1)
    depthwise = torch.nn.Conv2d(4, 4, 1, groups=4)
    with autocast_context(torch.bfloat16, CPU):
        assert dense(features).dtype == torch.bfloat16
        autocast_output = depthwise(features)
    assert torch.equal(autocast_output, depthwise(features))


@pytest.mark.parametrize("size", [(1, 1), (1, 4), (4, 1), (2, 2), (3, 3)])
def test_mixed_precision_gradient_is_correct_on_smallest_feature_maps(size):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(32, 32, 3, 2, 1)
    features = torch.randn(4, 32, *size)
    (expected,) = torch.autograd.grad(layer(features).sum(), layer.weight)
    for _ in range(10):
        torch.full((2**16,), math.nan)  # a read of uninitialized memory then gives NaN
        with autocast_context(torch.bfloat16, CPU):
            total = layer(features.bfloat16()).float().sum()
        assert torch.allclose(torch.autograd.grad(total, layer.weight)[0], expected, atol=0.2)
