"""A variant of SOAP (Vyas et al., arXiv:2409.11321): Adam in the eigenbasis of the gradients'
covariance. It updates that basis before a step, where the original does so after it.

Tiny networks are badly conditioned, and their matrices are small enough that this is cheap.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
MEMORY = 0.99
STEPS_PER_BASIS = 20
# A longer side keeps its own axes, since its eigenvectors would cost more than they give.
MAX_SIDE = 512


class Soap:
    """Not a ``torch.optim.Optimizer``: building one imports the compiler, which takes seconds."""

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float = 0.0) -> None:
        self.states = [_State(parameter) for parameter in parameters]
        self.weight_decay = weight_decay
        self.steps = 0

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients and clear them. The first call only finds the bases."""
        steps, self.steps = self.steps, self.steps + 1
        for state in self.states:
            parameter = state.parameter
            if parameter.grad is None:
                continue
            gradient, parameter.grad = parameter.grad.reshape(state.mean.shape), None
            state.observe(gradient, new_basis=steps % STEPS_PER_BASIS == 0)
            if steps:
                unbiased = (1 - MEMORY**steps) ** 0.5 / (1 - MOMENTUM**steps)
                if self.weight_decay:
                    parameter.mul_(1 - learning_rate * self.weight_decay)
                direction = state.direction(gradient).view(parameter.shape)
                parameter.sub_(direction, alpha=learning_rate * unbiased)

    def state_dict(self) -> dict[str, Any]:
        states = [{key: getattr(state, key) for key in _State.KEPT} for state in self.states]
        return {"steps": self.steps, "states": states}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps = saved["steps"]
        for state, values in zip(self.states, saved["states"], strict=True):
            vars(state).update(values)


class _State:
    """One parameter, seen as a matrix whose columns are its last axis."""

    KEPT = ("mean", "square", "covariances", "bases")

    def __init__(self, parameter: nn.Parameter) -> None:
        self.parameter = parameter
        self.mean = torch.zeros_like(torch.atleast_2d(parameter).flatten(0, -2))
        self.square = torch.zeros_like(self.mean)
        self.covariances = {
            axis: self.mean.new_zeros(size, size)
            for axis, size in enumerate(self.mean.shape)
            if 1 < size <= MAX_SIDE
        }
        self.bases: dict[int, Tensor] = {}

    def observe(self, gradient: Tensor, new_basis: bool) -> None:
        for axis, covariance in self.covariances.items():
            rows = gradient.T if axis else gradient
            covariance.addmm_(rows, rows.T, beta=MEMORY)
            if new_basis:
                # Sorted by eigenvalue, so `square` stays roughly aligned with the new basis.
                finite = covariance.cpu().double().nan_to_num(0, 0, 0)
                self.bases[axis] = torch.linalg.eigh(finite).eigenvectors.to(covariance)

    def direction(self, gradient: Tensor) -> Tensor:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_(self._turn(gradient).square(), 1 - MEMORY)
        return self._turn(self._turn(self.mean) / (self.square.sqrt() + 1e-9), back=True)

    def _turn(self, matrix: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            basis = basis.T if back else basis
            matrix = matrix.mm(basis) if axis else basis.T.mm(matrix)
        return matrix
