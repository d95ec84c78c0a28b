"""Muon: momentum whose matrices are orthogonalised before each update."""

from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # a quintic that drives singular values towards 1


def orthogonalise(matrix: Tensor) -> Tensor:
    """Return `matrix` with its singular vectors kept and its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Muon with updates of AdamW's size. Unlike torch's, it takes convolutions, in float32."""

    def __init__(self, weights: list[Tensor], lr: Tensor, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 0.1)
            update = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
            update = update.reshape(weight.shape) * (0.2 * max(update.shape) ** 0.5)
            weight.addcmul_(update.add_(weight, alpha=group["weight_decay"]), group["lr"], value=-1)
