"""Torch's AdamW, behind the interface that `Soap` has."""

from collections.abc import Iterable

import torch
from torch import nn


class AdamW:
    def __init__(self, parameters: Iterable[nn.Parameter], weight_decay: float = 0.0) -> None:
        self.optimiser = torch.optim.AdamW(parameters, weight_decay=weight_decay)
        self.state_dict = self.optimiser.state_dict
        self.load_state_dict = self.optimiser.load_state_dict

    def step(self, learning_rate: float) -> None:
        """Apply the gradients and clear them."""
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.step()
        self.optimiser.zero_grad()
