"""Muon for matrices and Adam for biases.

PyTorch's own Muon takes only two-dimensional weights, and a CUDA graph would freeze its rate.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
BIAS_RATE = 0.3
"""Relative to the rate of the matrices."""


class Optimizer:
    """Steps at whatever the tensor `rate` holds at the time."""

    def __init__(self, network: nn.Module, rate: Tensor) -> None:
        self._rate, self._bias_rate = rate, rate.clone()
        self._momenta = [(p, torch.zeros_like(p)) for p in network.parameters() if p.ndim > 1]
        biases = [p for p in network.parameters() if p.ndim == 1]
        self._adam = torch.optim.Adam(
            biases, self._bias_rate, betas=(0.9, 0.98), fused=True, capturable=rate.is_cuda
        )

    def step(self) -> None:
        """Move every weight against its gradient."""
        self._bias_rate.copy_(BIAS_RATE * self._rate)
        self._adam.step()
        for weight, momentum in self._momenta:
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            direction = weight.grad.lerp(momentum, MOMENTUM).flatten(0, -2)
            inputs, outputs = direction.shape
            direction = _orthogonalized(direction) * max(1, outputs / inputs) ** 0.5
            weight.data -= self._rate * (direction.view_as(weight) + WEIGHT_DECAY * weight.data)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1 by Newton-Schulz steps (Jordan and others, 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    matrix = matrix.bfloat16() if matrix.is_cuda else matrix
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
