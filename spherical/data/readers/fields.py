"""Sky maps, climate fields and brain surfaces, which `data.fields` opens one file at a time."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from spherical.data.arrays import LazyArray
from spherical.data.examples import Examples, concatenated, unread
from spherical.data.fields import holds_fields, open_fields
from spherical.data.fields.file import FieldFile
from spherical.data.readers.request import Request
from spherical.data.readers.table import LABEL_NAMES
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid


def recognises(request: Request) -> bool:
    return holds_fields(request.path)


def read(request: Request) -> Examples:
    """One file that holds every example."""
    file, labels = _opened(request.path, request), request.label_variable
    if not request.settings.labels:
        labels = next((name for name in file.unused if name.lower() in LABEL_NAMES), None)
    return request.labelled(_examples([file], labels, request.group_variable))


def read_each(paths: list[Path], request: Request) -> tuple[Examples, list[int]]:
    """A file for each example, or for each few. Also gives the number of examples in each."""
    files = [_opened(path, request) for path in paths]
    return _examples(files, request.label_variable, request.group_variable), [*map(len, files)]


def _opened(path: Path, request: Request) -> FieldFile:
    request.refuse(["channel_axis"], "files that name their own axes")
    settings, model = request.settings, request.model
    variables, grids = [settings.variables], [settings.grid]
    if model and not settings.variables:
        # A single channel leaves nothing to choose, whatever it is called.
        variables = [model.channel_names, None] if model.channels == 1 else [model.channel_names]
    if model and not (settings.grid or settings.sphere) and model.grid["kind"] == "points":
        # A surface's file does not hold its sphere, but the model does.
        grids.append(model.grid)
    first, *others = (
        partial(open_fields, path, variables=names, sphere=settings.sphere, grid=grid)
        for names, grid in product(variables, grids)
    )
    try:
        return first()
    except SphericalError:
        for other in others:
            with suppress(SphericalError):
                return other()
        raise


def _examples(files: list[FieldFile], labels: str | None, group: str | None) -> Examples:
    first = files[0]
    parts = {
        str(file.path): Examples(
            _aligned(file, first),
            targets=file.per_example(labels) if labels else None,
            groups=file.per_example(group) if group else None,
            times=file.times,
        )
        for file in files
    }
    unused = {name for file in files for name in file.unused} - {labels, group}
    numbered = first.names == [*map(str, range(len(first.names)))]
    return replace(
        concatenated(parts),
        grid=first.grid,
        channel_names=None if numbered else first.names,
        notes=unread("variables", sorted(unused)),
    )


def _aligned(file: FieldFile, first: FieldFile) -> LazyArray:
    """The file's values, with their points and their channels in the order of the first file's."""
    if sorted(file.names) != sorted(first.names):
        raise SphericalError(
            f"{first.path} holds {first.names}, but {file.path} holds {file.names}. "
            "data.variables can pick those that they share"
        )
    channels = [file.names.index(name) for name in first.names]
    for name, unit, channel in zip(first.names, first.units, channels, strict=True):
        if unit and file.units[channel] not in ("", unit):
            raise SphericalError(
                f"{name} is in {unit} in {first.path}, but in {file.units[channel]} in {file.path}"
            )
    points = _order_of(file.grid, first.grid)
    if points is None:
        raise SphericalError(
            f"{first.path} lies on the {first.grid}, but {file.path} on other points, the "
            f"{file.grid}. spherical.resample can bring them to one grid"
        )
    values = LazyArray(file.shape, file.dtype, file.__getitem__)
    return values if file is first else values.map(lambda chunk: chunk[:, points][..., channels])


@lru_cache(maxsize=4)
def _order_of(grid: Grid, wanted: Grid) -> np.ndarray | slice | None:
    """Where in ``grid`` each point of ``wanted`` is, if they have the same points."""
    if grid.matches(wanted):
        return slice(None)
    if len(grid) != len(wanted):
        return None
    # The tangent tells apart the many points that a grid may have on a pole.
    places, wanted_places = (np.hstack([g.points, g.tangent_axes[1]]) for g in (grid, wanted))
    distances, order = KDTree(places).query(wanted_places, distance_upper_bound=1e-5)
    return order if np.isfinite(distances).all() else None
