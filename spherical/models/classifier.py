"""What all models share: the projection, the input's scaling and the linear head."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, model_validator
from torch import Tensor, nn

from spherical.config import Settings
from spherical.data.projection import CHUNK_VALUES, Projection
from spherical.data.projection_settings import ProjectionSettings
from spherical.errors import SphericalError
from spherical.geometry.tables import TableModule
from spherical.limits import MAX_CLASSES, MAX_DIM, MAX_RANK
from spherical.models.domain import Domain

MAX_BATCH = 192


class ModelConfig(Settings):
    """All that rebuilds a model. Any further keys are the options of its ``build``."""

    model_config = ConfigDict(extra="allow")

    name: str
    rank: int = Field(2, ge=0, le=MAX_RANK)
    classes: int = Field(9, ge=2, le=MAX_CLASSES)
    class_names: list[str] | None = None
    channels: int = Field(1, ge=1, le=MAX_DIM)
    projection: ProjectionSettings = ProjectionSettings()
    input_mean: float = 0.0
    input_std: float = Field(1.0, gt=0)
    image_shape: list[int] | None = Field(None, min_length=2, max_length=2)
    image_units: bool = True
    mnist_style: bool = False

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.class_names is not None and len(self.class_names) != self.classes:
            raise ValueError(f"{len(self.class_names)} class_names for {self.classes} classes")
        return self


class Classifier(TableModule):
    """Takes signals ``(n, vertices[, channels])`` in image units to logits ``(n, classes)``."""

    vertices: Tensor
    input_mean: Tensor
    input_std: Tensor

    def __init__(self, config: ModelConfig, domain: Domain, body: nn.Sequential) -> None:
        super().__init__()
        self.config, self.domain, self.body = config, domain, body
        self.register_table("vertices", domain.grid.points)
        self.register_table("input_mean", np.array([config.input_mean]))
        self.register_table("input_std", np.array([config.input_std]))
        self._signal_shape = (len(domain.grid), domain.channels)
        self._projections: dict[torch.dtype, Projection] = {}
        # With gradients on, so that building a small convolution loads no CPU loop.
        features = body(torch.zeros(len(domain.grid), 2, domain.channels))
        if features.ndim != 2 or len(features) != 2:
            raise SphericalError(
                f"the last layer of {config.name} must give (batch, features), as SphereMean does"
            )
        self.head = nn.Linear(features.shape[1], config.classes)

    @property
    def class_names(self) -> list[str]:
        return self.config.class_names or [str(label) for label in range(self.config.classes)]

    @property
    def band(self) -> int:
        """The highest degree that the data holds or the model's filters pass."""
        return max(self.domain.band_limit, (self.config.model_extra or {}).get("lmax", 0))

    @property
    def projection(self) -> Projection:
        dtype = self.vertices.dtype
        if dtype not in self._projections:
            self._projections[dtype] = Projection(self.config.projection, self.domain.grid, dtype)
        return self._projections[dtype]

    def project(
        self, images: ArrayLike | Tensor, rotations: ArrayLike | Tensor | None = None
    ) -> Tensor:
        """Signals for images ``(n, height, width[, channels])``, each turned by its rotation."""
        signals = self.projection.sample(self.projection.encode(images), rotations)
        return signals.squeeze(-1).to(self.vertices.device)

    def as_field(self, signals: Tensor) -> Tensor:
        """The body's input: standardised, and laid out as ``(vertices, n, channels)``."""
        shaped = signals.unsqueeze(-1) if signals.ndim == 2 else signals
        if shaped.shape[1:] != self._signal_shape:
            raise SphericalError(
                "expected signals of shape (n, {}) with {} channel(s), ".format(*self._signal_shape)
                + f"not {tuple(signals.shape)}; `model.project` makes them from images"
            )
        return (shaped.transpose(0, 1).contiguous() - self.input_mean) / self.input_std

    def forward(self, signals: Tensor) -> Tensor:
        return self.head(self.body(self.as_field(signals)))

    @torch.no_grad()
    def logits(self, signals: Tensor) -> Tensor:
        """The forward pass for any number of signals, in cache-sized batches, on the CPU."""
        step = max(1, min(MAX_BATCH, CHUNK_VALUES // (16 * signals.shape[1])))
        return torch.cat([self(part.to(self.vertices)).cpu() for part in signals.split(step)])

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())
