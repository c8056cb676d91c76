"""What a model is built on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import Icosphere
from spherical.geometry.quadrature import quadrature
from spherical.limits import MAX_DEGREE, MAX_DIM, MAX_POINTS

Width = Annotated[int, Field(ge=1, le=MAX_DIM)]
Degree = Annotated[int, Field(ge=0, le=MAX_DEGREE)]
Depth = Annotated[int, Field(ge=1, le=64)]


@dataclass(frozen=True)
class Domain:
    """What an architecture's ``build`` is given.

    ``grid`` is where its input is sampled, ``channels`` how many that has, and ``band_limit`` its
    highest degree. ``quadrature(degree)`` gives any further grid, and ``dense`` says whether the
    task has a target at each point. The audit and `Network.on` build a model again on other grids.
    """

    grid: Grid
    """Where the input is sampled."""
    mesh: Icosphere
    """Sets length scales on the icosphere and the Driscoll-Healy grid."""
    band_limit: int
    channels: int
    quadrature: Callable[[int], Grid] = quadrature
    """Gives a grid that is exact to at least the given degree."""
    home: Grid | None = None
    """The grid that the model was made for: ``grid`` at first, and the same in a moved copy."""
    dense: bool = False
    """Whether the task has a target at each point."""

    def __post_init__(self) -> None:
        if len(self.grid) > MAX_POINTS:
            raise SphericalError(
                f"a model runs on at most {MAX_POINTS:,} points, and so not on the {self.grid}. "
                "Give it a coarser grid (projection.grid); its data may stay as it is"
            )
        if self.home is None:
            object.__setattr__(self, "home", self.grid)
