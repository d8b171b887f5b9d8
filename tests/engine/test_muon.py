import pytest
import torch

from flawline.engine.muon import orthogonalize_matrices


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_newton_schulz_approximates_svd_orthogonalization(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    actual = orthogonalize_matrices(matrix[None])
    assert torch.cosine_similarity(actual.flatten(), (u @ vh).flatten(), dim=0) > 0.97
