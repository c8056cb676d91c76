"""What all models share: the projection, the input's scaling and the task's head."""

from dataclasses import replace
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from spherical.data.projection import Projection
from spherical.data.standardiser import Standardiser
from spherical.data.values import CHUNK_VALUES
from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.geometry.transforms import require_resolved
from spherical.models.body import make_body, make_neck
from spherical.models.config import ModelConfig
from spherical.models.domain import Domain
from spherical.models.lookup import Build
from spherical.models.modes import evaluating
from spherical.ops.torch_private import shortcut
from spherical.tasks import TASKS

MAX_BATCH = 192


class Network(TableModule):
    """A torch module from signals ``(n, points[, channels])`` to its task's outputs.

    Those are logits ``(n, classes)`` or ``(n, points, classes)``, or values ``(n, targets)`` or
    ``(n, points, channels)`` in the targets' own units.

    `make_model` and `load` give one. Signals are in the data's own units, as a tensor or an
    array of any precision. ``model.body`` holds the layers and ``model.head`` the task's head.
    """

    vertices: Tensor
    # At batch 1, torch's way of finding and calling a child would take a tenth of the time.
    standardiser = shortcut("standardiser", "modules")
    body = shortcut("body", "modules")
    head = shortcut("head", "modules")

    def __init__(self, config: ModelConfig, domain: Domain, build: Build) -> None:
        super().__init__()
        self.domain, self.build = domain, build
        self.register_table("vertices", domain.grid.points)
        self.configure(config)
        self.body = make_body(build, domain, config)
        # With gradients on, a small convolution loads no CPU loop; but nothing is kept for them.
        forgetting = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.size, torch.empty)
        with torch.enable_grad(), forgetting, evaluating(self.body):
            trial = self.body(torch.zeros(len(domain.grid), 2, config.width))
        self.neck = make_neck(self.body, trial, domain, config)
        self._feature_count = trial.shape[-1] + config.width * domain.dense
        self.replace_head()

    @property
    def grid(self) -> Grid:
        """The grid that the model runs on."""
        return self.domain.grid

    @property
    def class_names(self) -> list[str]:
        """A name for each class, or for each target."""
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
        return self.from_field(self.standardiser.forward(signals))

    def from_field(self, field: Tensor) -> Tensor:
        """The forward pass from a standardised field ``(points, n, width)``."""
        outputs = self.head(self.features(field))
        return outputs if self.units is None else self.units(outputs)

    def features(self, field: Tensor) -> Tensor:
        """What the head takes."""
        values = self.body(field)
        return values if self.neck is None else self.neck(values, field)

    @torch.no_grad()
    def outputs(self, fields: Tensor, in_units: bool = True) -> Tensor:
        """For any number of `Projection.sample`'s fields, in cache-sized batches, on the CPU."""
        step = max(1, min(MAX_BATCH, CHUNK_VALUES // (16 * fields.shape[1])))
        run = self.from_field if in_units else lambda field: self.head(self.features(field))
        return torch.cat([run(self.as_field(part)) for part in fields.split(step)]).cpu()

    def as_field(self, fields: Tensor) -> Tensor:
        """`Projection.sample`'s fields, laid out for the body and on its device."""
        return fields.to(self.vertices).transpose(0, 1).contiguous()

    def on(self, grid: Grid) -> "Network":
        """A copy with the same weights that runs on another grid."""
        require_resolved(grid, self.domain.band_limit, "the model's band_limit")
        moved = {"grid": grid.spec, "home_grid": self.config.home_grid or self.config.grid}
        config, domain = self.config.model_copy(update=moved), replace(self.domain, grid=grid)
        with torch.random.fork_rng(devices=[]):
            twin = Network(config, domain, self.build)
        twin.to(self.vertices).load_state_dict(self.state_dict())
        return twin.train(self.training)

    def configure(self, config: ModelConfig) -> None:
        """Take on other statistics or classes. The body must suit them as it is."""
        self.config, self.task = config, TASKS[config.task](config)
        units = self.task.units()
        self.units = units and units.to(self.vertices)
        self.standardiser = Standardiser(config, self.grid).to(self.vertices)
        self._projections: dict[torch.dtype, Projection] = {}

    def replace_head(self) -> None:
        """Give the model an untrained head for its task."""
        self.head = self.task.head(self._feature_count, self.grid).to(self.vertices)
        self._untrained_head = next(self.head.parameters()).detach().cpu().clone()

    @property
    def head_is_untrained(self) -> bool:
        return next(self.head.parameters()).to(self._untrained_head).equal(self._untrained_head)

    def parameter_count(self) -> int:
        """How many numbers training can change."""
        return sum(parameter.numel() for parameter in self.parameters())
