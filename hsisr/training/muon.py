"""Muon (Jordan et al., 2024) for convolutions: momentum, orthogonalised before it is applied.

torch's own takes only matrices, one at a time. Here each kernel is flattened to a matrix, and all
of one shape are orthogonalised together, which is several times faster for kernels this small.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix of a batch near to one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(
        self, kernels: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        kernels = [kernel for kernel in group["params"] if kernel.grad is not None]
        if not kernels:
            return
        for kernel in kernels:
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        gradients = [kernel.grad for kernel in kernels]
        momenta = [self.state[kernel]["momentum"] for kernel in kernels]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)
        directions = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        for kernel, direction in zip(kernels, directions, strict=True):
            by_shape[_matrix(kernel).shape].append((_matrix(kernel), _matrix(direction)))
        for (rows, columns), pairs in by_shape.items():
            matrices, steps = zip(*pairs, strict=True)
            updates = orthogonalise(torch.stack(steps).to(self.dtype)).float().contiguous()
            rate = group["lr"] * max(1, rows / columns) ** 0.5
            torch._foreach_add_(matrices, updates.unbind(), alpha=-rate)


def _matrix(kernel: Tensor) -> Tensor:
    """A view of a kernel, which is stored with its channels last, with a row for each output."""
    return kernel.movedim(1, -1).view(len(kernel), -1)
