"""The data and the findings of the shallow-water study. The solver has a file of its own."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.geometry.grid import Grid
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.quadrature import gauss
from spherical.geometry.transforms import synthesis
from spherical.models.network import Network
from studies.shallow_water_solver import BAND, Solver, random_states

GRID = gauss(32)
UNITS = {"geopotential": "m2 s-2", "vorticity": "s-1", "divergence": "s-1"}
SIZES = {"train": 1024, "validation": 64, "test": 128}
# The solver's band and its rings. Both cases start from the same states, and end at degree 21.
CASES = {"band_21": (21, 32), "band_63": (63, 64)}
CHUNK = 32
ROLLOUT_STATES, ROLLOUT_HOURS = 16, (1, 2, 3, 6, 12, 24)


def initial_states(split: str) -> Tensor:
    return random_states(SIZES[split], np.random.default_rng([*SIZES].index(split)))


def pairs(case: str, split: str, grid: Grid = GRID) -> tuple[np.ndarray, np.ndarray]:
    """The states and those an hour later, each ``(n, points, 3)`` in SI units."""
    solver, states = Solver(*CASES[case]), initial_states(split)
    later = torch.cat([solver.advance(part) for part in states.split(CHUNK, dim=1)], dim=1)
    return on_grid(states, grid), on_grid(later, grid)


def on_grid(states: Tensor, grid: Grid) -> np.ndarray:
    return synthesis(grid, BAND).double()(states).transpose(0, 1).numpy()


def make_data(folder: Path) -> None:
    """A NetCDF file for each case and split, with one pair of states on each day."""
    import xarray as xr

    latitudes = 90 - np.degrees(GRID.colatitudes)
    longitudes = np.degrees(GRID.longitudes[: 2 * len(latitudes)])
    for case in CASES:
        (folder / case).mkdir()
        first_day = 0
        for split, count in SIZES.items():
            values = np.stack(pairs(case, split), axis=1).reshape(2 * count, len(latitudes), -1, 3)
            hours = 24 * np.arange(first_day, first_day := first_day + count)[:, None] + [0, 1]
            axes = {
                "time": ("time", hours.ravel(), {"units": "hours since 2000-01-01"}),
                "lat": ("lat", latitudes, {"units": "degrees_north"}),
                "lon": ("lon", longitudes, {"units": "degrees_east"}),
            }
            fields = {
                name: ([*axes], values[..., channel], {"units": units})
                for channel, (name, units) in enumerate(UNITS.items())
            }
            xr.Dataset(fields, axes).to_netcdf(folder / case / f"{split}.nc")


def relative_error(given: np.ndarray, wanted: np.ndarray, grid: Grid) -> float:
    """For each field less its mean over all examples; then the mean over fields and examples."""
    areas = grid.weights / grid.weights.sum()
    anomaly = wanted - (areas @ wanted).mean(axis=0)
    return float(np.sqrt((areas @ (given - wanted) ** 2) / (areas @ anomaly**2)).mean())


@torch.no_grad()
def findings(models: dict[str, Network], data: Path, folder: Path) -> list[dict[str, Any]]:
    first = {row.split("/")[1]: model for row, model in models.items() if row.startswith("band_21")}
    return [_other_grids(first), _rollout(first)]


def _other_grids(models: dict[str, Network]) -> dict[str, Any]:
    states = initial_states("test")
    later, rows = Solver(*CASES["band_21"]).advance(states), []
    for grid in GRID, gauss(64), healpix(16, order="ring"), icosphere(4):
        inputs, targets = on_grid(states, grid), on_grid(later, grid)
        errors = {
            name: relative_error(model.on(grid)(inputs).numpy(), targets, grid)
            for name, model in models.items()
        }
        rows.append({"grid": grid.name, "points": len(grid), **errors})
    return {
        "title": "Other grids",
        "text": "The relative error of the test states on other grids, with no retraining. "
        "The first row is the grid of the training data, and the second is twice as fine.",
        "rows": rows,
    }


def _rollout(models: dict[str, Network]) -> dict[str, Any]:
    solver, state = Solver(*CASES["band_21"]), initial_states("test")[:, :ROLLOUT_STATES]
    start, rows = on_grid(state, GRID), []
    moved = {name: model.on(GRID) for name, model in models.items()}
    forecasts = dict.fromkeys(models, torch.tensor(start))
    for hour in range(1, max(ROLLOUT_HOURS) + 1):
        state = solver.advance(state)
        forecasts = {name: moved[name](values) for name, values in forecasts.items()}
        if hour in ROLLOUT_HOURS:
            true = on_grid(state, GRID)
            errors = {
                name: relative_error(guess.numpy(), true, GRID) if guess.isfinite().all() else None
                for name, guess in forecasts.items()
            }
            rows.append({"hours": hour, **errors, "persistence": relative_error(start, true, GRID)})
    growth = state[1:, :, 0].norm() / initial_states("test")[1:, :ROLLOUT_STATES, 0].norm()
    return {
        "title": "A 24-hour rollout",
        "text": f"The relative error when each model is fed its own output, from {ROLLOUT_STATES} "
        "test states. The truth is the solver, started anew each hour as it was for the targets. "
        "The models were trained on first hours alone, and later states are unlike those: after "
        f"a day, the geopotential varies {growth:.0f} times as much as it did at the start.",
        "rows": rows,
    }
