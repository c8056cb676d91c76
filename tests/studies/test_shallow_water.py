"""The shallow-water solver, against closed forms and conservation laws."""

import numpy as np
import torch

from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.quadrature import gauss
from studies.shallow_water_solver import DEPTH, GRAVITY, RADIUS, SPIN_RATE, Solver, random_states

GRID = gauss(16)
SOLVER = Solver(9, 16)


def test_a_zonal_wind_in_balance_stays_as_it_is():
    """The ocean turns as a solid, held by the slope of its surface."""
    z, speed = torch.tensor(GRID.points[:, 2:]), 40.0
    slope = RADIUS * SPIN_RATE * speed + speed**2 / 2

    def change(slope):
        fields = GRAVITY * DEPTH - slope * z**2, 2 * speed / RADIUS * z, 0 * z
        state = SOLVER.from_scalars(torch.stack(fields, dim=-1))
        return SOLVER.tendency(state)[..., 2].norm() * RADIUS**2 / slope

    assert change(slope) < 1e-10 and change(1.01 * slope) > 0.01


def test_the_tendency_conserves_mass_and_energy():
    # The energy's change is exact, as long as the solver holds all products of the state.
    state = random_states(2, np.random.default_rng(0))[: harmonic_count(9)]
    state[harmonic_count(4) :], state[0, :, 1:] = 0, 0

    def energies(state):
        geopotential, vorticity, divergence = state.unbind(-1)
        parts = torch.cat([part * SOLVER.inverse_wavenumber for part in (divergence, vorticity)])
        speed_squared = SOLVER.to_vectors(parts).unflatten(0, (2, -1)).square().sum(dim=0)
        depth = SOLVER.to_scalars(geopotential)
        return torch.tensor(GRID.weights) @ torch.stack([depth * speed_squared, depth**2]) / 2

    rate = SOLVER.tendency(state)
    kinetic, potential = torch.autograd.functional.jvp(energies, state, rate)[1]
    assert (rate[0] == 0).all()
    assert ((kinetic + potential).abs() < 1e-9 * kinetic.abs()).all()


def test_a_faint_wave_has_the_frequency_of_gravity_waves():
    solver, harmonic = Solver(9, 16, step_seconds=60), 6
    solver.coriolis *= 0
    state = torch.zeros(100, 1, 3, dtype=torch.float64)
    state[0, 0, 0], state[harmonic, 0, 0] = (4 * np.pi) ** 0.5 * GRAVITY * DEPTH, 1
    phase = (6 * GRAVITY * DEPTH) ** 0.5 / RADIUS * 60 * 100
    assert abs(solver.advance(state, 100)[harmonic, 0, 0] - np.cos(phase)) < 2e-4
