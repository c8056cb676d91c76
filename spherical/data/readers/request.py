"""What a reader is asked for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spherical.config import explained
from spherical.data.examples import Examples
from spherical.data.inputs import InputSpec
from spherical.data.projection_settings import ProjectionSettings, resolved
from spherical.data.readers.table import Table, read_table
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec


@dataclass(frozen=True)
class Request:
    settings: DataSettings
    projection: ProjectionSettings
    rank: int = 0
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
        if self.model:
            return grid_from_spec(self.model.grid)
        return resolved(self.projection, self.rank, None)[1]

    @cached_property
    def table(self) -> Table | None:
        path, settings = self.settings.label_file, self.settings
        return read_table(path, settings.label_column, settings.group) if path else None

    @property
    def label_variable(self) -> str | None:
        return None if self.settings.label_file else self.settings.labels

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
            if getattr(self.settings, key):
                raise SphericalError(f"data.{key} does not apply to {what}; leave it unset")

    def refuse_variables(self, what: str) -> None:
        """For files that hold nothing but values."""
        self.refuse(["variables", "sphere"], what)
        for key, name in ("labels", self.label_variable), ("group", self.group_variable):
            if name:
                raise SphericalError(
                    f"data.{key} is {name!r}, but {what} have no variables. Set data.labels to a "
                    f"table (.csv) with a column for the {key}"
                )


def request_for(path: str | Path, model: InputSpec, settings: dict[str, Any]) -> Request:
    """For a trained model. ``settings`` may hold paths and grids as objects, and None for unset."""
    given = {key: value for key, value in (settings | {"path": path}).items() if value is not None}
    given |= {key: str(value) for key, value in given.items() if isinstance(value, Path)}
    given |= {key: value.spec for key, value in given.items() if isinstance(value, Grid)}
    with explained(""):
        return Request(DataSettings(**given), model.projection, model=model)
