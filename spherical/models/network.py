"""What all models share: the projection, the input's scaling and the task's head."""

from dataclasses import replace
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from spherical.config import explained
from spherical.data.projection import Projection
from spherical.data.standardiser import Standardiser
from spherical.data.values import CHUNK_VALUES
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import require_resolved
from spherical.models.config import ModelConfig
from spherical.models.domain import Domain
from spherical.models.lookup import Build
from spherical.models.modes import evaluating
from spherical.tasks import TASKS, Task

MAX_BATCH = 192


class Network(TableModule):
    """A torch module from signals ``(n, points[, channels])`` to logits ``(n, classes)``.

    `make_model` and `load` give one. Signals are in the data's own units, as a tensor or an
    array of any precision. ``model.body`` holds the layers and ``model.head`` the last linear map.
    """

    vertices: Tensor

    def __init__(self, config: ModelConfig, domain: Domain, build: Build) -> None:
        super().__init__()
        self.config, self.domain, self.build = config, domain, build
        self.register_table("vertices", domain.grid.points)
        self.standardiser = Standardiser(config, domain.grid)
        self.body: nn.Sequential = build(domain, **config.options)
        self._projections: dict[torch.dtype, Projection] = {}
        self.replace_head()

    @property
    def grid(self) -> Grid:
        """The grid that the model runs on."""
        return self.domain.grid

    @property
    def task(self) -> Task:
        return TASKS[self.config.task](self.config)

    @property
    def class_names(self) -> list[str]:
        """A name for each logit."""
        return self.task.names

    @property
    def band(self) -> int:
        """The highest degree that the data holds or the model's filters pass."""
        return max(self.domain.band_limit, self.config.options.get("lmax", 0))

    @property
    def projection(self) -> Projection:
        dtype = self.vertices.dtype
        if dtype not in self._projections:
            self._projections[dtype] = Projection(self.config, dtype, self.grid)
        return self._projections[dtype]

    def project(
        self, inputs: Any, rotations: ArrayLike | Tensor | None = None, grid: Grid | None = None
    ) -> Tensor:
        """Signals on the model's grid, for images ``(n, height, width[, channels])`` or for values
        on ``grid``, each turned by its rotation ``(n, 3, 3)``."""
        signals = self.projection.signals(self.projection.encode(inputs, grid)[:], rotations)
        return signals.squeeze(-1).to(self.vertices.device)

    def forward(self, signals: Tensor | ArrayLike) -> Tensor:
        return self.from_field(self.standardiser(signals))

    def from_field(self, field: Tensor) -> Tensor:
        """The forward pass from a standardised field ``(points, n, width)``."""
        return self.head(self.body(field))

    @torch.no_grad()
    def outputs(self, fields: Tensor) -> Tensor:
        """For any number of `Projection.sample`'s fields, in cache-sized batches, on the CPU."""
        step = max(1, min(MAX_BATCH, CHUNK_VALUES // (16 * fields.shape[1])))
        return torch.cat(
            [self.from_field(self.as_field(part)).cpu() for part in fields.split(step)]
        )

    def as_field(self, fields: Tensor) -> Tensor:
        """`Projection.sample`'s fields, laid out for the body and on its device."""
        return fields.to(self.vertices).transpose(0, 1).contiguous()

    def on(self, grid: Grid) -> "Network":
        """A copy with the same weights that runs on another grid."""
        require_resolved(grid, self.domain.band_limit, "the model's band_limit")
        domain = self.moved_domain(grid)
        assert domain.home is not None
        moved = {"grid": grid.spec, "home_grid": domain.home.spec}
        return self.rebuilt(self.config.model_copy(update=moved), domain).train(self.training)

    def moved_domain(self, grid: Grid) -> Domain:
        return replace(self.domain, grid=grid, home=self.domain.home or self.grid)

    def rebuilt(self, config: ModelConfig, domain: Domain) -> "Network":
        """The same weights in a model that is built anew, in evaluation mode."""
        with torch.random.fork_rng(devices=[]):
            twin = Network(config, domain, self.build)
        twin.to(self.vertices).load_state_dict(self.state_dict())
        return twin.eval()

    def configure(self, config: ModelConfig) -> None:
        """Take on other statistics or classes. The body must suit them as it is."""
        with explained(config.name):
            self.config = ModelConfig.model_validate(config.model_dump())
        self.standardiser = Standardiser(config, self.grid).to(self.vertices)
        self._projections = {}

    def replace_head(self) -> None:
        """Give the model an untrained head for its task."""
        # With gradients on, so that building a small convolution loads no CPU loop.
        with torch.enable_grad(), evaluating(self.body):
            features = self.body(self.vertices.new_zeros(len(self.grid), 2, self.config.width))
        if features.ndim != 2 or len(features) != 2:
            raise SphericalError(
                f"the last layer of {self.config.name} must give (batch, features), "
                "as SphereMean does"
            )
        self.head = nn.Linear(features.shape[1], self.task.outputs).to(self.vertices)
        self._untrained_head = self.head.weight.detach().cpu().clone()

    @property
    def head_is_untrained(self) -> bool:
        return self.head.weight.detach().to(self._untrained_head).equal(self._untrained_head)

    def parameter_count(self) -> int:
        """How many numbers training can change."""
        return sum(parameter.numel() for parameter in self.parameters())
