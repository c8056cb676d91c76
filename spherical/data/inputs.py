"""All that a model knows of its input."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from spherical.config import Settings
from spherical.data.projection_settings import ProjectionSettings
from spherical.limits import MAX_DIM

# Beyond this ratio of a channel's mean to its spread, float32 would lose the spread's digits.
FLOAT32_OFFSET = 1000

Pair = Field(min_length=2, max_length=2)


def needs_float64(mean: np.ndarray, std: np.ndarray) -> bool:
    return bool((abs(mean) > FLOAT32_OFFSET * std).any())


def require_pairs(key: str, vectors: list[list[int]], channels: int) -> None:
    paired = [channel for pair in vectors for channel in pair]
    if len(set(paired) & set(range(channels))) < len(paired):
        raise ValueError(
            f"{key} must name different channels from 0 to {channels - 1}, not {vectors}"
        )


class InputSpec(Settings):
    """The statistics have one entry for each channel, and are None until they are measured."""

    grid: dict[str, Any] = Field(default_factory=lambda: {"kind": "icosphere", "rank": 2})
    """Where the model runs."""
    projection: ProjectionSettings = ProjectionSettings()
    channels: int = Field(1, ge=1, le=MAX_DIM)
    channel_names: list[str] | None = None
    vectors: list[Annotated[list[int], Pair]] = Field(default_factory=list)
    """The east and the north channel of each tangent vector."""
    rotations: Literal["all", "polar"] = "all"
    masked: bool = False
    """Whether values may be missing. The body then gets one more channel for each, its mask."""
    input_mean: list[float] | None = None
    input_std: list[PositiveFloat] | None = None
    background: list[float] | None = None
    """What lies beyond a flat image's edge."""
    input_range: list[Annotated[list[float], Pair]] | None = None
    input_dtype: str | None = Field(None, pattern=r"^(bool|u?int\d+|float\d+)$")
    image_shape: Annotated[list[int], Pair] | None = None
    image_units: bool = True
    """Whether the values lie in 0 … 1, as those of an image file do."""
    mnist_style: bool = False
    limits_band: bool = False
    """Whether the model cuts its input to the band limit, as its training data was cut."""

    @model_validator(mode="before")
    @classmethod
    def _one_number_serves_every_channel(cls, given: Any) -> Any:
        count = given.get("channels", 1)
        if not (isinstance(count, int) and count <= MAX_DIM):
            return given
        numbers = [k for k in ("input_mean", "input_std") if isinstance(given.get(k), int | float)]
        return given | {key: [given[key]] * count for key in numbers}

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        for key in ("channel_names", "input_mean", "input_std", "background", "input_range"):
            if (values := getattr(self, key)) is not None and len(values) != self.channels:
                raise ValueError(f"{len(values)} entries in {key} for {self.channels} channels")
        require_pairs("vectors", self.vectors, self.channels)
        if self.vectors and self.projection.map != "grid":
            raise ValueError("vectors need values on a grid, and not images or panoramas")
        if self.vectors and self.projection.sampling == "point":
            raise ValueError("vectors need sampling: band_limited")
        if self.masked and self.projection.quantise:
            raise ValueError("data with missing values cannot be quantised")
        return self

    @property
    def width(self) -> int:
        """How many channels a model's body sees."""
        return self.channels * (2 if self.masked else 1)

    @property
    def measured(self) -> bool:
        return self.input_mean is not None or self.input_std is not None

    @property
    def mean(self) -> np.ndarray:
        return np.array(self.input_mean or [0.0] * self.channels)

    @property
    def std(self) -> np.ndarray:
        return np.array(self.input_std or [1.0] * self.channels)

    @property
    def origin(self) -> np.ndarray:
        """What is subtracted from the values before they are cast to float32."""
        return np.array(self.background or [0.0] * self.channels)

    @property
    def needs_float64(self) -> bool:
        return needs_float64(self.mean, self.std)

    def channel_name(self, channel: int | np.integer) -> str:
        return f"channel {self.channel_names[channel] if self.channel_names else channel}"
