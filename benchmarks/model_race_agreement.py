"""Checks that the shallow-water study has the states and the targets of torch-harmonics' solver."""

import numpy as np
import torch
from torch import Tensor
from torch_harmonics.examples import ShallowWaterSolver

from spherical.geometry.harmonics import orders
from spherical.geometry.quadrature import gauss
from spherical.geometry.transforms import analysis
from studies.shallow_water import CASES, on_grid, relative_error
from studies.shallow_water_solver import (
    BAND,
    MACH,
    STEP_SECONDS,
    STEPS_PER_HOUR,
    Solver,
    random_states,
)

RINGS = 64
TOLERANCE = 1e-6
# The two generators differ, so their states can agree only in distribution.
SAMPLES, SPREAD_TOLERANCE = 256, 0.03


def check_solver() -> dict[str, float]:
    """Both solvers advance the peer's own initial states, and must end at the same fields."""
    torch.manual_seed(0)
    grid, first = gauss(RINGS), _peer(BAND)
    theirs = torch.stack([first.random_initial_condition(mach=MACH) for _ in range(SAMPLES)])
    states, errors = analysis(grid, BAND).double()(_values(first, theirs).transpose(0, 1)), {}
    for case, (band, rings) in CASES.items():
        peer, padding = _peer(band), (0, band - BAND) * 2
        starts = torch.nn.functional.pad(theirs[:2], padding)
        ends = torch.stack([peer.timestep(start, STEPS_PER_HOUR) for start in starts])
        expected = _values(first, ends[..., : BAND + 1, : BAND + 1]).numpy()
        found = on_grid(Solver(band, rings).advance(states[:, :2]), grid)
        errors[case] = relative_error(found, expected, grid)
    ours = random_states(SAMPLES, np.random.default_rng(0))
    spread = float((_sizes(ours) / _sizes(states) - 1).abs().max())
    if not (max(errors.values()) < TOLERANCE and spread < SPREAD_TOLERANCE):
        raise AssertionError(f"the solvers differ by {errors}, and their states by {spread}")
    return errors | {"spread": spread}


def _peer(band: int) -> ShallowWaterSolver:
    return ShallowWaterSolver(
        RINGS, 2 * RINGS, STEP_SECONDS, lmax=band + 1, mmax=band + 1, grid="legendre-gauss"
    ).double()


def _values(peer: ShallowWaterSolver, states: Tensor) -> Tensor:
    return peer.spec2grid(states).flatten(-2).mT


def _sizes(states: Tensor) -> Tensor:
    """Each field's root mean square coefficient, of order 0 and of the other orders."""
    zonal = torch.tensor(orders(BAND) == 0)[1:]
    return (
        torch.stack([states[1:][rows].square().mean(dim=(0, 1)) for rows in (zonal, ~zonal)]) ** 0.5
    )
