"""Equivariance error ‖f(Rx) − R f(x)‖ / ‖f(x)‖.

Inputs and outputs are rotated as coefficients, which is exact, so no interpolation is measured.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from spherical.analysis.probing import (
    Function,
    Output,
    RelativeError,
    call,
    random_coefficients,
    tangent_coefficients,
    to_coefficients,
    to_field,
)
from spherical.data.values import slices
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.rotations import (
    icosahedral_rotations,
    polar_rotations,
    random_rotations,
    rotate_coefficients,
)
from spherical.geometry.transforms import require_resolved

TRIALS = 60
FAMILIES = ("icosahedral", "generic", "reflection")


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
    """An icosphere's 60 rotations, and 60 each of generic ones, reflections and polar turns."""
    generic = random_rotations(TRIALS, seed)
    return {
        "icosahedral": icosahedral_rotations(),
        "generic": generic,
        "reflection": -generic,
        "polar": polar_rotations(TRIALS, seed),
    }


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
    families: Sequence[str] = FAMILIES,
) -> dict[str, float]:
    """The error of ``module`` under each family of transformations, on random inputs.

    The module takes scalar fields ``(points, batch, channels)`` of band ``band_limit``. It returns
    invariants ``(batch, …)``, scalar fields, or tangent fields ``(points, batch, channels, 3)``.
    Fields are compared up to ``degree``, by default the band limit. With ``batch_first``, the
    module's fields have the batch before the points. The ``families`` are ``"icosahedral"``,
    ``"generic"``, ``"reflection"`` and ``"polar"``, which is turns about the pole.

    >>> from spherical.geometry.icosphere import icosphere
    >>> errors = equivariance_error(torch.relu, icosphere(2))
    >>> errors["icosahedral"] < 1e-12, errors["generic"] > 1e-3
    (True, True)
    """
    if output not in ("invariant", "scalar", "tangent"):
        raise SphericalError(f"output must be invariant, scalar or tangent, not {output!r}")
    require_resolved(grid, band_limit, "band_limit")
    degree = band_limit if degree is None else degree

    def features(coefficients: Tensor) -> Features:
        result = call(module, to_field(coefficients, grid), batch_first)
        if output == "invariant":
            return Features(result)
        result = result.transpose(0, 1) if batch_first else result
        if output == "scalar":
            values = to_coefficients(torch.atleast_3d(result), grid, degree, band_limit)
            return Features(values, torch.ones(1))
        parity = torch.tensor([1.0, -1.0]).repeat_interleave(result.shape[2])
        return Features(tangent_coefficients(result, grid, degree, band_limit), parity)

    inputs = Features(random_coefficients(band_limit, TRIALS, channels, seed), torch.ones(1))
    chunks = slices(TRIALS, 4 * len(grid) * channels)
    return errors_by_output(lambda x: [(output, features(x))], inputs, chunks, families, seed)[
        output
    ]


def assert_equivariant(
    module: Function,
    grid: Grid,
    output: Output = "scalar",
    *,
    families: Sequence[str] = ("generic",),
    tolerance: float = 1e-4,
    **options: Any,
) -> dict[str, float]:
    """Fail unless ``module`` commutes with rotations, as a test of a layer of your own would.

    Args:
        module: Takes scalar fields ``(points, batch, channels)`` on ``grid``.
        grid: Where its input is sampled.
        output: What it gives: ``"invariant"``, ``"scalar"`` or ``"tangent"``.
        families: Any of ``"generic"``, ``"reflection"``, ``"icosahedral"`` and ``"polar"``.
        tolerance: The largest relative error that passes. The default suits float32.
        options: Those of `equivariance_error`, such as ``channels`` and ``band_limit``.

    Returns:
        The error under each family.

    Raises:
        AssertionError: If an error is above the tolerance. The message gives its size.

    >>> from spherical.geometry.icosphere import icosphere
    >>> errors = assert_equivariant(lambda field: 2 * field, icosphere(2))
    """
    errors = equivariance_error(module, grid, output, families=families, **options)
    # Written so that NaN fails.
    if failed := [f"{e:.2g} ({family})" for family, e in errors.items() if not e <= tolerance]:
        raise AssertionError(
            f"not equivariant on the {grid}: the relative error is {' and '.join(failed)}, "
            f"and the tolerance is {tolerance:g}"
        )
    return errors


def errors_by_output(
    probe: Callable[[Tensor], Iterable[tuple[str, Features]]],
    inputs: Features,
    chunks: Iterable[slice],
    families: Sequence[str],
    seed: int = 0,
) -> dict[str, dict[str, float]]:
    """Errors of each output of ``probe``, over the trials that ``chunks`` cut from 0, 1, 2, …

    Trials pair inputs with transformations, both cycling.
    """
    known = transformations(seed)
    if not families or not all(family in known for family in families):
        raise SphericalError(f"families must be a list from {', '.join(known)}, not {families!r}")
    errors: dict[str, dict[str, RelativeError]] = defaultdict(lambda: defaultdict(RelativeError))
    for chunk in chunks:
        trials = np.arange(chunk.start, chunk.stop)
        given = inputs._replace(values=inputs.values[:, trials % inputs.values.shape[1]])
        upright = dict(probe(given.values))
        for family in families:
            rotations = known[family][trials % TRIALS]
            for name, features in probe(given.rotated(rotations)):
                errors[name][family].add(features.values, upright[name].rotated(rotations))
    return {name: {key: float(error) for key, error in row.items()} for name, row in errors.items()}
