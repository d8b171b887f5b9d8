"""The Muon optimizer: momentum whose update of each weight matrix is orthogonalized."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from flawline.engine.hardware import get_fast_matmul_dtype

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # as published with Muon
_NEWTON_SCHULZ_ITERATIONS = 5
_ADAMW_UPDATE_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """Muon for linear layers and channels-last convolutions.

    torch's Muon accepts no convolutions, and always uses bfloat16, which most CPUs emulate.
    """

    def __init__(
        self, weights: Iterable[Tensor], lr: float, weight_decay: float, momentum: float
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the weights that have a gradient. The gradients are overwritten."""
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        if not weights:
            return
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        # Multi-tensor operations, because launching a GPU kernel takes longer than running it.
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        torch._foreach_lerp_(gradients, momenta, group["momentum"])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])

        # The matrices are small, so those of one shape are orthogonalized as a batch.
        pairs_by_shape: defaultdict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in weights:
            direction = _view_as_wide_matrix(weight.grad)
            pairs_by_shape[direction.shape].append((_view_as_wide_matrix(weight), direction))
        for shape, pairs in pairs_by_shape.items():
            matrices, directions = zip(*pairs, strict=True)
            updates = orthogonalize_matrices(torch.stack(directions))
            # Scaled to the RMS of an AdamW update, so that both can use one learning rate.
            step_size = group["lr"] * _ADAMW_UPDATE_RMS * shape[1] ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.sub_(update, alpha=step_size)


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Return `matrices` (N, rows, columns) with all their singular values brought near 1."""
    normalized = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    x = normalized.to(get_fast_matmul_dtype(matrices.device))
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


def _view_as_wide_matrix(kernel: Tensor) -> Tensor:
    """Return a 2-D view with no more rows than columns, on which the iteration is cheapest."""
    matrix = kernel.movedim(1, -1).view(len(kernel), -1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
