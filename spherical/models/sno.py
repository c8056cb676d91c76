"""A spectral neural operator: a perceptron on coefficients. It neither aliases nor commutes."""

from collections import OrderedDict

from torch import Tensor, nn

from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.transforms import require_resolved
from spherical.layers.activation import BandAnalysis
from spherical.layers.types import COEFFICIENTS, INVARIANT
from spherical.models.domain import Degree, Domain, Width


class CoefficientPerceptron(nn.Module):
    input_type, output_type = COEFFICIENTS, INVARIANT

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, dim), nn.GELU(), nn.Linear(dim, dim), nn.GELU()
        )

    def forward(self, coefficients: Tensor) -> Tensor:
        return self.layers(coefficients.transpose(0, 1).flatten(1))


def build(domain: Domain, *, dim: Width = 16, lmax: Degree = 6) -> nn.Sequential:
    require_resolved(domain.grid, lmax)
    return nn.Sequential(
        OrderedDict(
            analysis=BandAnalysis(domain.grid, lmax, domain.band_limit),
            perceptron=CoefficientPerceptron(harmonic_count(lmax) * domain.channels, dim),
        )
    )
