"""What a reader is asked for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spherical.config import explained
from spherical.data.examples import Examples
from spherical.data.fields.file import asking
from spherical.data.inputs import InputSpec
from spherical.data.projection_settings import ProjectionSettings, resolved
from spherical.data.readers.table import Table
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec

# The task of a request that is for no targets.
INPUTS_ALONE = "none"


@dataclass(frozen=True)
class Request:
    settings: DataSettings
    projection: ProjectionSettings
    rank: int = 0
    task: str = "classification"
    model: InputSpec | None = None
    """A trained model, whose training data the files are to be prepared like."""
    glance: bool = False
    """Whether a few files of each class will do."""

    @property
    def path(self) -> Path:
        return Path(self.settings.path)

    @cached_property
    def array_grid(self) -> Grid | None:
        """Where bare arrays lie; None if they are images."""
        if self.settings.grid is not None:
            return grid_from_spec(self.settings.grid)
        if self.projection.map != "grid":
            return None
        own = self.model and grid_from_spec(self.model.grid)
        grid = own or resolved(self.projection, self.rank, None)[1]
        if grid.spec["kind"] == "healpix":
            raise SphericalError(
                f"{self.path}: an array does not say its HEALPix order. For the {grid}, "
                f"{asking(len(grid))}"
            )
        return grid

    @property
    def dense(self) -> bool:
        """Whether there is a target at each point."""
        return self.task in ("segmentation", "field")

    @cached_property
    def table(self) -> Table | None:
        settings = self.settings
        if not settings.label_file:
            return None
        columns = settings.targets or (settings.label_column and [settings.label_column]) or None
        return Table(
            settings.label_file,
            [] if self.dense else columns,
            settings.group,
            amounts=self.task == "regression",
            timed=bool(settings.lead or settings.split == "time")
            or not (settings.split or settings.group),
        )

    @property
    def target_variables(self) -> list[str]:
        """The names of the targets, if they are to be found beside the inputs."""
        settings = self.settings
        if settings.target_path or (settings.label_file and not self.dense):
            return []
        named = None if settings.label_file else settings.labels
        return settings.targets or ([named] if named else [])

    @property
    def needs_targets(self) -> bool:
        """Whether nothing in the settings says where the targets are, so that a default must."""
        settings = self.settings
        later = self.task == "field" and settings.lead
        table = settings.label_file and not self.dense
        given = self.target_variables or settings.target_path or table or later
        return self.task != INPUTS_ALONE and not given

    def for_target_path(self) -> "Request":
        """The request that reads `target_path` as if it held inputs."""
        given = self.settings
        shared = {key: getattr(given, key) for key in ("grid", "sphere", "channel_axis")}
        settings = DataSettings(path=str(given.target_path), variables=given.targets, **shared)
        if self.model and self.model.grid["kind"] == "points" and not (given.sphere or given.grid):
            settings = settings.model_copy(update={"grid": self.model.grid})
        projection, grid = self.projection, self.model and self.model.grid
        if grid:
            projection = projection.model_copy(update={"grid": grid})
        return Request(settings, projection, self.rank, task=INPUTS_ALONE)

    @property
    def group_variable(self) -> str | None:
        """The name of the groups, if they are to be found in the data's own files."""
        in_table = self.table and self.table.has_groups
        in_path = self.settings.group in ("file", "folder") and self.path.is_dir()
        return None if in_table or in_path else self.settings.group

    def labelled(self, examples: Examples) -> Examples:
        """One file's examples with what the table says of them, if there is a table."""
        return self.table.for_examples(examples) if self.table else examples

    def refuse(self, keys: list[str], what: str) -> None:
        """Settings that cannot take effect must not be given."""
        for key in keys:
            if getattr(self.settings, key) not in (None, "", []):
                raise SphericalError(f"data.{key} does not apply to {what}; leave it unset")

    def refuse_variables(self, what: str) -> None:
        """For files that hold nothing but values."""
        self.refuse(["variables", "sphere"], what)
        for name in filter(None, [*self.target_variables, self.group_variable]):
            raise SphericalError(
                f"{what} have no variable {name!r} to give labels, targets or groups. "
                "Set data.labels to a table (.csv) with such a column, or data.target_path to the "
                "files that hold the maps to predict"
            )


def request_for(
    path: str | Path, model: InputSpec, settings: dict[str, Any], task: str = INPUTS_ALONE
) -> Request:
    """For a trained model. ``settings`` may hold paths and grids as objects, and None for unset."""
    given = {key: value for key, value in (settings | {"path": path}).items() if value is not None}
    given |= {key: str(value) for key, value in given.items() if isinstance(value, Path)}
    given |= {key: value.spec for key, value in given.items() if isinstance(value, Grid)}
    with explained(""):
        return Request(DataSettings.model_validate(given), model.projection, task=task, model=model)
