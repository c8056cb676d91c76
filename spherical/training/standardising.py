"""A linear head on pooled features as it is trained: on standardised features."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

EPSILON = 1e-5


class StandardisingHead(nn.Module):
    """Standardises each batch's features, and then applies a linear map of its own.

    Pooled features differ little from input to input, so a plain head would learn slowly. The
    features' statistics convert between this map and the model's, which therefore needs none.
    """

    def __init__(self, head: nn.Linear, logits: bool) -> None:
        super().__init__()
        self.linear, self.logits = deepcopy(head), logits

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(functional.batch_norm(features, None, None, training=True, eps=EPSILON))

    @torch.no_grad()
    def unfold(self, features: Tensor) -> None:
        """Make the map give for standardised ``features`` what it gave for them as they are."""
        mean, std = _statistics(features)
        self.linear.bias.add_(self.linear.weight @ mean)
        self.linear.weight.mul_(std)

    @torch.no_grad()
    def fold_into(self, head: nn.Module, features: Tensor) -> None:
        assert isinstance(head, nn.Linear)
        mean, std = _statistics(features)
        weight, bias = self.linear.weight.data, self.linear.bias.data
        if self.logits:
            # What all classes share is invisible to the loss, so it drifts and costs precision.
            weight, bias = weight - weight.mean(dim=0), bias - bias.mean()
        head.weight.copy_(weight / std)
        head.bias.copy_(bias - head.weight @ mean)


def _statistics(features: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(features, dim=0, correction=0)
    return mean, (variance + EPSILON).sqrt()
