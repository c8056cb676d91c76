"""The `projection` section of the params."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from spherical.config import Settings, explained
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.limits import MAX_DEGREE


class ProjectionSettings(Settings):
    """How an input becomes a signal on the sphere. The data settles a `grid` or `map` of None."""

    grid: Literal["icosphere", "driscoll_healy", "data"] | dict[str, Any] | None = None
    map: (
        Literal["equidistant", "stereographic", "s2cnn", "s2cnn_2018", "equirectangular", "grid"]
        | None
    ) = None
    edge_degrees: float = Field(130.0, gt=0, le=180)
    sampling: Literal["band_limited", "point"] = "band_limited"
    quantise: bool = False
    band_limit: int = Field(10, ge=0, le=MAX_DEGREE)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.map == "stereographic" and self.edge_degrees == 180:
            raise ValueError("the stereographic map needs edge_degrees below 180")
        if self.map == "grid" and self.quantise:
            raise ValueError("quantise is for images, and not for values on a grid")
        if (self.quantise or self.map == "s2cnn_2018") and self.sampling != "point":
            raise ValueError("quantise and the s2cnn_2018 map need sampling: point")
        return self

    def band_limited(self) -> Self:
        """The nearest settings under which rotating is exact."""
        changes = {"sampling": "band_limited", "quantise": False}
        return self.model_copy(update=changes | {"map": "s2cnn" if self.southern else self.map})

    @property
    def flat(self) -> bool:
        """Whether the input is an image that covers only part of the sphere."""
        return self.map not in ("grid", "equirectangular")

    @property
    def southern(self) -> bool:
        """Whether an image is centred on the south pole, with rows along x and columns along y."""
        return self.map in ("s2cnn", "s2cnn_2018")

    @property
    def longest_side(self) -> int:
        """Larger images are averaged down to this, as their detail is far beyond the band."""
        return max(64, 4 * self.band_limit)


def resolved(
    settings: ProjectionSettings, rank: int, data_grid: Grid | None
) -> tuple[ProjectionSettings, Grid]:
    """The settings with their map settled, and the grid that the model runs on."""
    from spherical.geometry.grids import grid_from_spec

    if data_grid is not None and settings.map not in (None, "grid"):
        raise SphericalError(
            f"projection.map is {settings.map}, which is for images, but the data lies on the "
            f"{data_grid}: set projection.map to null"
        )
    if data_grid is None and settings.grid == "data":
        raise SphericalError("projection.grid is data, but the data has no grid of its own")
    if isinstance(settings.grid, dict):
        grid = grid_from_spec(settings.grid)
    elif settings.grid == "driscoll_healy":
        grid = grid_from_spec({"kind": "driscoll_healy", "bandwidth": settings.band_limit + 1})
    elif settings.grid == "icosphere" or data_grid is None:
        grid = grid_from_spec({"kind": "icosphere", "rank": rank})
    else:
        grid = data_grid
    changes = {"grid": None, "map": settings.map or ("grid" if data_grid else "equidistant")}
    with explained("projection"):
        return ProjectionSettings.model_validate(settings.model_dump() | changes), grid
