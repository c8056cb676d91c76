"""The other libraries, each set up to do our layers' jobs in its own layout."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch_harmonics
from e3nn import o3
from e3nn.nn import S2Activation
from e3nn.o3 import Legendre
from torch import Tensor, nn

from benchmarks.grids import Shape, e3nn_shapes, harmonics_shapes
from spherical.geometry.grid import RingGrid
from spherical.geometry.latlon import latlon
from spherical.layers.spectral import ZonalFilter

GAUSS, EQUIANGULAR = "legendre-gauss", "equiangular"
# e3nn derives its tables symbolically, which takes many minutes beyond this degree.
E3NN_UP_TO = 30


def ring_grid(shape: Shape, rule: str) -> RingGrid:
    """Gauss's latitudes, or evenly spaced ones with both poles."""
    gaussian = np.degrees(np.arcsin(-np.polynomial.legendre.leggauss(shape[0])[0]))
    latitudes = gaussian if rule == GAUSS else np.linspace(90, -90, shape[0])
    return latlon(latitudes, np.arange(shape[1]) * 360 / shape[1])


class HarmonicsConv(nn.Module):
    """torch-harmonics' transforms, with real weights between them, or nothing if there are none."""

    def __init__(
        self, shape: Shape, lmax: int, weight: Tensor | None, rule: str = GAUSS, spin: int = 0
    ) -> None:
        super().__init__()
        name, sizes = "RealVectorSHT" if spin else "RealSHT", (*shape, lmax + 1, lmax + 1, rule)
        self.analysis = getattr(torch_harmonics, name)(*sizes).float()
        self.synthesis = getattr(torch_harmonics, f"Inverse{name}")(*sizes).float()
        self.weight = None if weight is None else nn.Parameter(weight.detach().clone())
        grid = ring_grid(shape, rule)
        self.shape, self.points, self.areas = shape, grid.points, grid.weights

    def forward(self, field: Tensor) -> Tensor:
        coefficients = self.analysis(field)
        if self.weight is not None:
            mixed = torch.einsum("bilmr,lio->bolmr", torch.view_as_real(coefficients), self.weight)
            coefficients = torch.view_as_complex(mixed.contiguous())
        return self.synthesis(coefficients)


class E3nnConv(nn.Module):
    """e3nn's transforms, around our own filter."""

    def __init__(self, shape: Shape, lmax: int, mix: ZonalFilter | None) -> None:
        super().__init__()
        self.shape, self.mix = shape, mix
        self.synthesis = _precise(o3.ToS2Grid, lmax, shape)
        self.analysis = _precise(o3.FromS2Grid, shape, lmax)
        self.points = self.synthesis.grid.reshape(-1, 3).double().numpy()
        self.areas = np.repeat(np.sin(self.synthesis.betas.numpy()), shape[1])

    def forward(self, field: Tensor) -> Tensor:
        coefficients = self.analysis(field)
        if self.mix is not None:
            coefficients = self.mix(coefficients.permute(2, 0, 1).contiguous()).permute(1, 2, 0)
        return self.synthesis(coefficients.contiguous())


def convolutions(
    lmax: int, points: int, mix: ZonalFilter | None
) -> dict[str, dict[Shape, HarmonicsConv | E3nnConv]]:
    """Each library's convolution, or its bare transform, on each grid that it may choose."""
    weight = mix.weight if mix else None
    peers: dict[str, dict[Shape, HarmonicsConv | E3nnConv]] = {
        "torch-harmonics": {
            shape: HarmonicsConv(shape, lmax, weight) for shape in harmonics_shapes(lmax, points)
        }
    }
    if lmax <= E3NN_UP_TO:
        peers["e3nn"] = {shape: E3nnConv(shape, lmax, mix) for shape in e3nn_shapes(lmax)}
    return peers


class PeerClassifier(nn.Module):
    """The `spectral` network, from a peer's convolutions."""

    areas: Tensor

    def __init__(self, first: nn.Module, second: nn.Module, areas: np.ndarray) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(first, nn.GELU(), second, nn.GELU()), nn.Linear(16, 9)
        self.register_buffer("areas", torch.tensor(areas / areas.sum(), dtype=torch.float32))

    def forward(self, signals: Tensor) -> Tensor:
        return self.head(self.body((signals - 0.2) / 0.3).flatten(2) @ self.areas)


def e3nn_activation(function: Callable[[Tensor], Tensor], lmax: int, shape: Shape) -> S2Activation:
    return _precise(S2Activation, o3.Irreps.spherical_harmonics(lmax), function, shape)


@cache
def _legendre(degrees: tuple[int, ...]) -> nn.Module:
    return Legendre(list(degrees))


def _precise(layer: Callable[..., nn.Module], *arguments: Any) -> Any:
    """Build e3nn's tables in float64 and then cast them; in float32 they are wrong by degree 30."""
    torch.set_default_dtype(torch.float64)
    try:
        # Otherwise it derives the same polynomials anew for every grid.
        with patch.object(o3, "Legendre", lambda degrees: _legendre(tuple(degrees))):
            return layer(*arguments, normalization="integral").float()
    finally:
        torch.set_default_dtype(torch.float32)


def harmonics_attention(shape: Shape, neighbours: float, channels: int, heads: int) -> nn.Module:
    """With its compiled kernel, and the widest cap that gives it no more neighbours than ours."""
    assert torch_harmonics.attention.optimized_kernels_is_available()
    return _attention(shape, _widest_cutoff(shape, neighbours), channels, heads)


@cache
def _widest_cutoff(shape: Shape, neighbours: float) -> float:
    cutoff = 1.1 * math.acos(1 - 2 * neighbours / math.prod(shape))
    # Its table lists the neighbours of one point on each latitude.
    while len(_attention(shape, cutoff, 1, 1).psi_col_idx) / shape[0] > neighbours:
        cutoff *= 0.98
    return cutoff


def _attention(shape: Shape, cutoff: float, channels: int, heads: int) -> Any:
    return torch_harmonics.NeighborhoodAttentionS2(
        channels, shape, shape, GAUSS, GAUSS, heads, bias=False, theta_cutoff=cutoff
    )
