"""The other libraries, each set up to do our layers' jobs in its own layout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch_harmonics
from e3nn import o3
from e3nn.nn import S2Activation
from torch import Tensor, nn

from spherical.layers.spectral import ZonalFilter

GAUSS = "legendre-gauss"


def gauss_shape(points: int) -> tuple[int, int]:
    """The n × 2n grid with about that many points."""
    rings = round(math.sqrt(points / 2))
    return rings, 2 * rings


class HarmonicsConv(nn.Module):
    """torch-harmonics' transforms, with real weights between them, or nothing if there are none."""

    def __init__(self, shape: tuple[int, int], lmax: int, weight: Tensor | None) -> None:
        super().__init__()
        self.shape = shape
        self.analysis = torch_harmonics.RealSHT(*shape, lmax + 1, lmax + 1, GAUSS).float()
        self.synthesis = torch_harmonics.InverseRealSHT(*shape, lmax + 1, lmax + 1, GAUSS).float()
        self.weight = None if weight is None else nn.Parameter(weight.detach().clone())

    def forward(self, field: Tensor) -> Tensor:
        coefficients = self.analysis(field)
        if self.weight is not None:
            mixed = torch.einsum("bilmr,lio->bolmr", torch.view_as_real(coefficients), self.weight)
            coefficients = torch.view_as_complex(mixed.contiguous())
        return self.synthesis(coefficients)


class E3nnConv(nn.Module):
    """e3nn's transforms on its smallest grid for the band, around our own filter."""

    def __init__(self, lmax: int, mix: ZonalFilter | None) -> None:
        super().__init__()
        self.synthesis = _precise(o3.ToS2Grid, lmax)
        self.shape = (self.synthesis.res_beta, self.synthesis.res_alpha)
        self.analysis = _precise(o3.FromS2Grid, self.shape, lmax)
        self.mix = mix

    def forward(self, field: Tensor) -> Tensor:
        coefficients = self.analysis(field)
        if self.mix is not None:
            coefficients = self.mix(coefficients.permute(2, 0, 1).contiguous()).permute(1, 2, 0)
        return self.synthesis(coefficients.contiguous())


class PeerClassifier(nn.Module):
    """The `spectral` network, from a peer's convolutions."""

    areas: Tensor

    def __init__(self, first: nn.Module, second: nn.Module, areas: np.ndarray) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(first, nn.GELU(), second, nn.GELU()), nn.Linear(16, 9)
        self.register_buffer("areas", torch.tensor(areas / areas.sum(), dtype=torch.float32))

    def forward(self, signals: Tensor) -> Tensor:
        return self.head(self.body((signals - 0.2) / 0.3).flatten(2) @ self.areas)


def e3nn_activation(function: Callable[[Tensor], Tensor], lmax: int, points: int) -> S2Activation:
    """On about as many points as ours, which is fewer than it needs for the same exactness."""
    betas = max(2 * (lmax + 1), 2 * round(math.sqrt(points) / 2))
    alphas = max(2 * lmax + 1, (points // betas - 1) // 2 * 2 + 1)
    irreps = o3.Irreps.spherical_harmonics(lmax)
    return _precise(S2Activation, irreps, function, (betas, alphas))


def _precise(layer: Callable[..., nn.Module], *arguments: Any) -> Any:
    """Build e3nn's tables in float64 and then cast them; in float32 they are wrong by degree 30."""
    torch.set_default_dtype(torch.float64)
    try:
        return layer(*arguments, normalization="integral").float()
    finally:
        torch.set_default_dtype(torch.float32)


def harmonics_attention(points: int, neighbours: float, channels: int, heads: int) -> nn.Module:
    """With its compiled kernel, and the widest cap that gives it no more neighbours than ours."""
    assert torch_harmonics.attention.optimized_kernels_is_available()
    shape = gauss_shape(points)
    cutoff = 1.1 * math.acos(1 - 2 * neighbours / points)
    while True:
        layer = torch_harmonics.NeighborhoodAttentionS2(
            channels, shape, shape, GAUSS, GAUSS, heads, bias=False, theta_cutoff=cutoff
        )
        # Its table lists the neighbours of one point on each latitude.
        if len(layer.psi_col_idx) / shape[0] <= neighbours:
            return layer
        cutoff *= 0.98
