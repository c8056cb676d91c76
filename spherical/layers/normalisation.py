"""Normalisation of each field over the sphere. It has no parameters and commutes with rotation."""

from torch import Tensor, nn

from spherical.geometry.grid import Grid
from spherical.layers.pooling import SphereMean
from spherical.layers.types import FIELD
from spherical.ops.standardise import Standardise
from spherical.ops.torch_private import shortcut


class SphereNorm(nn.Module):
    """Subtract each field's mean and divide by its standard deviation."""

    input_type = output_type = FIELD
    mean = shortcut("mean", "modules")

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.mean = SphereMean(grid)

    def forward(self, field: Tensor) -> Tensor:
        return Standardise(self.mean)(field)
