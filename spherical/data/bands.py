"""Between a data set's channels on a grid and their harmonic coefficients."""

import torch
from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis


class _ChannelTransform(nn.Module):
    """A scalar transform of each channel, but a tangent one of each pair in ``vectors``.

    On the grid a pair is east and north. As coefficients it is its gradient and its curl part,
    each of which rotates as a scalar does.
    """

    def __init__(self, scalar: nn.Module, tangent: nn.Module | None, vectors: list[list[int]]):
        super().__init__()
        self.scalar, self.tangent = scalar, tangent
        self.firsts, self.seconds = ([pair[end] for pair in vectors] for end in (0, 1))

    def _parts(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair's first and second channel. A list as an index would be copied to a GPU."""
        firsts, seconds = (
            torch.stack([values[..., channel] for channel in channels], dim=-1)
            for channels in (self.firsts, self.seconds)
        )
        return firsts, seconds

    def _joined(self, values: Tensor, firsts: Tensor, seconds: Tensor) -> Tensor:
        channels = [*self.scalar(values).unbind(-1)]
        for index, (first, second) in enumerate(zip(self.firsts, self.seconds, strict=True)):
            channels[first], channels[second] = firsts[..., index], seconds[..., index]
        return torch.stack(channels, dim=-1)


class ToCoefficients(_ChannelTransform):
    def __init__(self, grid: Grid, band: int, vectors: list[list[int]]) -> None:
        tangent = tangent_analysis(grid, band) if vectors else None
        super().__init__(analysis(grid, band), tangent, vectors)

    def forward(self, values: Tensor) -> Tensor:
        if self.tangent is None:
            return self.scalar(values)
        east, north = self._parts(values)
        return self._joined(values, *self.tangent(torch.cat([-north, east])).chunk(2))


class ToValues(_ChannelTransform):
    def __init__(self, grid: Grid, band: int, vectors: list[list[int]]) -> None:
        tangent = tangent_synthesis(grid, band) if vectors else None
        super().__init__(synthesis(grid, band), tangent, vectors)

    def forward(self, coefficients: Tensor) -> Tensor:
        if self.tangent is None:
            return self.scalar(coefficients)
        south, east = self.tangent(torch.cat(self._parts(coefficients))).chunk(2)
        return self._joined(coefficients, east, -south)
