"""The `projection` section of the params."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spherical.config import Settings
from spherical.limits import MAX_DEGREE


class ProjectionSettings(Settings):
    """How an input becomes a signal on the sphere."""

    grid: Literal["icosphere", "driscoll_healy"] = "icosphere"
    map: Literal[
        "equidistant", "stereographic", "s2cnn", "s2cnn_2018", "equirectangular", "grid"
    ] = "equidistant"
    edge_degrees: float = Field(130.0, gt=0, le=180)
    sampling: Literal["band_limited", "point"] = "band_limited"
    quantise: bool = False
    band_limit: int = Field(10, ge=0, le=MAX_DEGREE)

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.map == "stereographic" and self.edge_degrees == 180:
            raise ValueError("the stereographic map needs edge_degrees below 180")
        if self.map == "grid" and self.sampling == "point":
            raise ValueError("arrays on the grid can only be rotated if they are band_limited")
        if (self.quantise or self.map == "s2cnn_2018") and self.sampling != "point":
            raise ValueError("quantise and the s2cnn_2018 map need sampling: point")
        return self

    def band_limited(self) -> Self:
        """The nearest settings under which rotating is exact."""
        changes = {"sampling": "band_limited", "quantise": False}
        return self.model_copy(update=changes | {"map": self.map.removesuffix("_2018")})

    @property
    def longest_side(self) -> int:
        """Larger images are averaged down to this, as their detail is far beyond the band."""
        return max(64, 4 * self.band_limit)
