"""From signals in the data's units to the field that a model's body takes."""

from typing import Any

import torch
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients, ToValues
from spherical.data.inputs import InputSpec
from spherical.data.values import as_inputs, as_values
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule

# This many standard deviations from the mean, a value is a fill value.
FILL_FROM = 1e9


class Standardiser(TableModule):
    """Takes ``(n, points[, channels])`` to ``(points, n, width)``."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: InputSpec, grid: Grid) -> None:
        super().__init__()
        self.shape, self.masked, self.vectors = (
            (len(grid), spec.channels),
            spec.masked,
            spec.vectors,
        )
        self.register_table("mean", spec.mean)
        self.register_table("std", spec.std)
        # No buffer, so that it stays in float64 whatever the model is cast to.
        self.exact_mean = torch.tensor(spec.mean)
        self.filters = bool(spec.limits_band or spec.vectors)
        if self.filters:
            band = spec.projection.band_limit
            self.filter = nn.Sequential(
                ToCoefficients(grid, band, spec.vectors), ToValues(grid, band, [])
            )

    def forward(self, signals: Any) -> Tensor:
        mean = self.mean
        if not (isinstance(signals, Tensor) and signals.is_floating_point()):
            signals = torch.tensor(as_values(as_inputs(signals)).copy(), device=mean.device)
        shaped = signals.unsqueeze(-1) if signals.ndim == 2 else signals
        if shaped.shape[1:] != self.shape:
            raise SphericalError(
                "expected signals of shape (n, {}) with {} channel(s), ".format(*self.shape)
                + f"not {tuple(signals.shape)}; `model.project` makes them from other inputs"
            )
        field = shaped.transpose(0, 1).contiguous()
        if field.dtype is mean.dtype:
            field = field.sub(mean).div_(self.std)
        else:
            field = (field - self.exact_mean.to(field.device)).to(mean.dtype) / self.std
        if self.masked:
            field = with_masks(field, field.isnan() | (field.abs() > FILL_FROM), self.vectors)
        return self.filter(field) if self.filters else field


def with_masks(values: Tensor, missing: Tensor, vectors: list[list[int]]) -> Tensor:
    """Zero where values are missing, then a channel for each that is 1 just there."""
    if vectors:
        # Half a vector cannot be turned.
        partner = {channel: sum(pair) - channel for pair in vectors for channel in pair}
        missing = missing | missing[..., [partner.get(c, c) for c in range(values.shape[-1])]]
    return torch.cat([torch.where(missing, 0, values), missing.to(values.dtype)], dim=-1)
