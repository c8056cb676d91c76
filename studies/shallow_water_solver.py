"""The shallow-water equations on a turning sphere, solved on harmonic coefficients in float64.

With geopotential φ, wind v, vorticity ζ, divergence δ and Coriolis parameter f::

    ∂φ/∂t = −div(φv)      ∂ζ/∂t = −div((ζ + f)v)      ∂δ/∂t = curl((ζ + f)v) − ∇²(φ + |v|²/2)

The constants, the time steps and the random states are those of torch-harmonics' example solver.
A state is ``(harmonics, n, 3)``: the coefficients of φ, ζ and δ in SI units.
"""

import math

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.harmonics import degrees, harmonic_count, orders
from spherical.geometry.quadrature import gauss
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis

RADIUS, SPIN_RATE, GRAVITY, DEPTH = 6.37122e6, 7.292e-5, 9.80616, 1e4
BAND = 21
STEP_SECONDS, STEPS_PER_HOUR = 150.0, 24
# Hyperdiffusion damps the highest degree by a factor of e in this time.
DAMPING_SECONDS = 7200.0
HEIGHT_SCALE, MACH = 120.0, 2.0


def random_states(count: int, generator: np.random.Generator) -> Tensor:
    """White noise up to degree 21 on an ocean at rest, with winds of about 21 m/s."""
    wind = MACH * math.sqrt(GRAVITY * DEPTH) / RADIUS
    scales = np.array([GRAVITY * HEIGHT_SCALE, wind, wind]) * math.sqrt(4 * math.pi / (120 * 121))
    # The reference draws complex coefficients, of which order 0 keeps only the real part.
    spread = np.where(orders(BAND) == 0, 0.5**0.5, 1)[:, None] * scales
    states = generator.standard_normal((count, *spread.shape)) * spread
    states[:, 0, 0] += math.sqrt(4 * math.pi) * GRAVITY * DEPTH
    return torch.tensor(states).transpose(0, 1).contiguous()


class Solver:
    """Keeps the degrees up to ``band``, and multiplies on a Gauss grid of so many ``rings``."""

    def __init__(self, band: int, rings: int, step_seconds: float = STEP_SECONDS) -> None:
        grid, degree = gauss(rings), torch.tensor(degrees(band)).double()[:, None]
        self.count, self.step_seconds = harmonic_count(band), step_seconds
        self.to_scalars, self.from_scalars, self.to_vectors, self.from_vectors = (
            transform(grid, band).double()
            for transform in (synthesis, analysis, tangent_synthesis, tangent_analysis)
        )
        self.coriolis = 2 * SPIN_RATE * torch.tensor(grid.points[:, 2:])
        self.wavenumber = (degree * (degree + 1)).sqrt() / RADIUS
        self.inverse_wavenumber = torch.where(degree > 0, 1 / self.wavenumber, 0)
        decay = (self.wavenumber / self.wavenumber[-1]) ** 8 * step_seconds / DAMPING_SECONDS
        self.damping = torch.exp(-decay[..., None] * torch.tensor([0, 1, 1]))

    def tendency(self, state: Tensor) -> Tensor:
        """The state's rate of change, without the hyperdiffusion."""
        geopotential, vorticity, divergence = state.unbind(-1)
        parts = torch.cat([part * -self.inverse_wavenumber for part in (divergence, vorticity)])
        wind = self.to_vectors(parts).unflatten(0, (2, -1))
        mass_divergence, _ = self._derivatives(wind * self.to_scalars(geopotential))
        spreading, turning = self._derivatives(wind * (self.to_scalars(vorticity) + self.coriolis))
        energy = geopotential + self.from_scalars(wind[0] ** 2 + wind[1] ** 2) / 2
        rates = -mass_divergence, -spreading, turning + self.wavenumber**2 * energy
        return torch.stack(rates, dim=-1)

    def advance(self, state: Tensor, steps: int = STEPS_PER_HOUR) -> Tensor:
        """Third-order Adams–Bashforth steps. The result is cut to the band of ``state``."""
        given, past = len(state), list[Tensor]()
        state = torch.nn.functional.pad(state, (0, 0, 0, 0, 0, self.count - given))
        for _ in range(steps):
            rate = self.tendency(state)
            # As in the reference, the newest rate stands in for those that do not exist yet.
            previous, oldest = [*past, rate, rate][:2]
            change = (23 * rate - 16 * previous + 5 * oldest) * (self.step_seconds / 12)
            state, past = (state + change) * self.damping, [rate, *past[:1]]
        return state[:given]

    def _derivatives(self, flux: Tensor) -> tuple[Tensor, Tensor]:
        """The divergence and the curl of a tangent field ``(2, points, n)``."""
        gradient, curl = self.from_vectors(flux.flatten(0, 1)).chunk(2)
        return -self.wavenumber * gradient, -self.wavenumber * curl
