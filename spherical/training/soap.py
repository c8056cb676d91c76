"""SOAP (Vyas et al., arXiv:2409.11321): Adam in the eigenbasis of the gradients' covariance.

Tiny networks are badly conditioned, and their matrices are small enough that this is cheap.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from spherical.ops.soap import Moments, Side, SoapDirections

MOMENTUM = 0.9
MEMORY = 0.99
STEPS_PER_BASIS = 20


class Soap:
    """Not a ``torch.optim.Optimizer``: building one imports the compiler, which takes seconds.

    A parameter is seen as a matrix whose columns are its last axis.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float = 0.0) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        shapes = [(math.prod(p.shape[:-1]), math.prod(p.shape[-1:])) for p in self.parameters]
        self.directions = SoapDirections(shapes, self.parameters[0], MOMENTUM, MEMORY)
        self.weight_decay = weight_decay
        self.steps = 0

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients and clear them. The first call only finds the bases."""
        steps, self.steps = self.steps, self.steps + 1
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        directions = self.directions(torch.cat([gradient.flatten() for gradient in gradients]))
        parts = directions.split_with_sizes(self.directions.counts)
        rate = learning_rate * (1 - MEMORY**steps) ** 0.5 / (1 - MOMENTUM**steps or 1)
        for parameter, direction in zip(self.parameters, parts, strict=True):
            if steps and parameter.grad is not None:
                if self.weight_decay:
                    parameter.mul_(1 - learning_rate * self.weight_decay)
                parameter.sub_(direction.view_as(parameter), alpha=rate)
            parameter.grad = None
        if steps % STEPS_PER_BASIS == 0:
            for moments in self.directions.moments:
                self._renew(moments, first=not steps)

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "state": self.directions.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps = saved["steps"]
        self.directions.state.copy_(saved["state"])

    def _renew(self, moments: Moments, first: bool) -> None:
        for side in moments.sides:
            if first or side.basis.is_cpu:
                side.basis.copy_(eigenvectors(side.covariance))
            else:
                # Finding eigenvectors would wait for the device.
                refine(side, moments.square)
        if first:
            moments.mean.zero_()
            moments.square.zero_()


def eigenvectors(covariance: Tensor) -> Tensor:
    """Sorted, largest first, so that the mean squares stay roughly aligned with a new basis."""
    return torch.linalg.eigh(covariance.cpu().double().nan_to_num(0, 0, 0)).eigenvectors.flip(1)


def refine(side: Side, square: Tensor) -> None:
    """One step of the power method, as in the paper. The mean squares follow their vectors."""
    images = side.covariance.mm(side.basis)
    order = (images * side.basis).sum(dim=0).argsort(descending=True, stable=True)
    square.copy_(square.index_select(side.axis, order))
    side.basis.copy_(torch.linalg.qr(images.index_select(1, order)).Q)
