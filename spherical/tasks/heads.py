"""The last layers of a model. Dense heads take ``(points, n, features)`` and put n first."""

import numpy as np
import torch
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients, ToValues
from spherical.data.inputs import needs_float64
from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.layers.linear import PointwiseLinear

HIDDEN = 16


class LabelHead(nn.Module):
    """A linear map at each point, plus a small perceptron, which can draw sharp boundaries."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.linear = PointwiseLinear(features, classes)
        self.perceptron = nn.Sequential(
            PointwiseLinear(features, HIDDEN),
            nn.ReLU(),
            PointwiseLinear(HIDDEN, classes, bias=False),
        )

    def forward(self, features: Tensor) -> Tensor:
        return (self.linear(features) + self.perceptron(features)).transpose(0, 1)


class ForegroundHead(nn.Module):
    """Asks apart whether a point is background, and which class it has if it is not.

    In a plain softmax, a boundary with the background moves with the model's confidence in the
    class. Here it does not, and the last ``inputs`` features, the input's own values, have a gain
    that can grow quickly, so that the boundary can be as sharp as they are.
    """

    def __init__(self, features: int, inputs: int, classes: int, background: int) -> None:
        super().__init__()
        self.background = background
        self.classes = LabelHead(features, classes - 1)
        self.gate, self.edge = nn.Linear(features, 1, bias=False), nn.Linear(inputs, 1)
        self.log_sharpness = nn.Parameter(torch.zeros(()))
        for parameter in self.edge.parameters():
            nn.init.zeros_(parameter)

    def background_odds(self, features: Tensor) -> Tensor:
        """Their logarithm, as ``(n, points)``."""
        sharpness, edge = self.log_sharpness.exp(), self.edge
        on_inputs = nn.functional.pad(edge.weight, (features.shape[-1] - edge.in_features, 0))
        weight = self.gate.weight + sharpness * on_inputs
        return (features @ weight[0] + sharpness * edge.bias).T

    def forward(self, features: Tensor) -> Tensor:
        logits, at = self.classes(features), self.background
        background = self.background_odds(features) + logits.logsumexp(dim=-1)
        return torch.cat([logits[..., :at], background[..., None], logits[..., at:]], dim=-1)


class FieldHead(nn.Module):
    """A linear map at each point, which adds no aliasing.

    It starts near zero, or else as ``start``: a weight ``(channels, features)`` and a bias.
    Two outputs that make a vector are its gradient and its curl part.
    """

    def __init__(
        self,
        features: int,
        channels: int,
        start: tuple[np.ndarray, np.ndarray] | None,
        grid: Grid,
        band: int,
        vectors: list[list[int]],
    ) -> None:
        super().__init__()
        self.linear = PointwiseLinear(features, channels)
        with torch.no_grad():
            self.linear.weight.mul_(0.1)
            self.linear.bias.zero_()
            if start is not None:
                self.linear.weight.copy_(torch.tensor(start[0]))
                self.linear.bias.copy_(torch.tensor(start[1]))
        self.to_vectors = nn.Sequential()
        if vectors:
            self.to_vectors.extend([ToCoefficients(grid, band, []), ToValues(grid, band, vectors)])

    def forward(self, features: Tensor) -> Tensor:
        return self.to_vectors(self.linear(features)).transpose(0, 1)


class Units(TableModule):
    """From standardised values to the targets' own units, in float64 where they need it."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: np.ndarray, std: np.ndarray) -> None:
        super().__init__()
        self.register_table("mean", mean)
        self.register_table("std", std)
        self.exact_mean = torch.tensor(mean) if needs_float64(mean, std) else None

    def forward(self, values: Tensor) -> Tensor:
        if self.exact_mean is None:
            return values * self.std + self.mean
        return (values * self.std).double() + self.exact_mean.to(values.device)
