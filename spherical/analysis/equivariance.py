"""Equivariance error ‖f(Rx) − R f(x)‖ / ‖f(x)‖.

Inputs and outputs are rotated as coefficients, which is exact, so no interpolation is measured.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spherical.analysis.probing import (
    Function,
    Output,
    call,
    random_coefficients,
    relative_error,
    tangent_coefficients,
    to_coefficients,
    to_field,
)
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.rotations import (
    icosahedral_rotations,
    random_rotations,
    rotate_coefficients,
)
from spherical.geometry.transforms import require_resolved

TRIALS = 60


class Features(NamedTuple):
    """Invariants ``(batch, …)``, or coefficients with each channel's sign under reflection."""

    values: Tensor
    parity: Tensor | None = None

    def rotated(self, rotations: np.ndarray) -> Tensor:
        if self.parity is None:
            return self.values
        mirrored = torch.tensor(np.linalg.det(rotations) < 0)[:, None]
        return rotate_coefficients(self.values, rotations) * torch.where(mirrored, self.parity, 1)


def transformations(seed: int = 0) -> dict[str, np.ndarray]:
    """The mesh's own 60 rotations, 60 generic ones, and 60 generic ones with a reflection."""
    generic = random_rotations(TRIALS, seed)
    return {"icosahedral": icosahedral_rotations(), "generic": generic, "reflection": -generic}


def equivariance_error(
    module: Function,
    grid: Grid,
    output: Output = "scalar",
    *,
    band_limit: int = 4,
    degree: int | None = None,
    channels: int = 1,
    batch_first: bool = False,
    seed: int = 0,
) -> dict[str, float]:
    """The error of ``module`` under each family of `transformations`, on random inputs.

    The module takes scalar fields ``(points, batch, channels)`` of band ``band_limit``. It returns
    invariants ``(batch, …)``, scalar fields, or tangent fields ``(points, batch, channels, 3)``.
    Fields are compared up to ``degree``, by default the band limit. With ``batch_first``, the
    module's fields have the batch before the points.

    >>> from spherical.geometry.icosphere import icosphere
    >>> errors = equivariance_error(torch.relu, icosphere(2))
    >>> errors["icosahedral"] < 1e-12, errors["generic"] > 1e-3
    (True, True)
    """
    if output not in ("invariant", "scalar", "tangent"):
        raise SphericalError(f"output must be invariant, scalar or tangent, not {output!r}")
    require_resolved(grid, band_limit, "band_limit")
    degree = band_limit if degree is None else degree

    def probe(coefficients: Tensor) -> dict[str, Features]:
        result = call(module, to_field(coefficients, grid), batch_first)
        if output == "invariant":
            return {output: Features(result)}
        result = result.transpose(0, 1) if batch_first else result
        if output == "scalar":
            values = to_coefficients(torch.atleast_3d(result), grid, degree, band_limit)
            return {output: Features(values, torch.ones(1))}
        parity = torch.tensor([1.0, -1.0]).repeat_interleave(result.shape[2])
        return {output: Features(tangent_coefficients(result, grid, degree, band_limit), parity)}

    return errors_by_output(probe, random_coefficients(band_limit, TRIALS, channels, seed), seed)[
        output
    ]


def errors_by_output(
    probe: Callable[[Tensor], dict[str, Features]], inputs: Tensor, seed: int = 0
) -> dict[str, dict[str, float]]:
    """Errors of each output of ``probe``. Inputs pair up with transformations, both cycling."""
    trials = np.arange(max(TRIALS, inputs.shape[1]))
    inputs = inputs[:, trials % inputs.shape[1]]
    upright = probe(inputs)
    errors: dict[str, dict[str, float]] = {name: {} for name in upright}
    for family, matrices in transformations(seed).items():
        rotations = matrices[trials % TRIALS]
        for name, features in probe(rotate_coefficients(inputs, rotations)).items():
            errors[name][family] = relative_error(features.values, upright[name].rotated(rotations))
    return errors
