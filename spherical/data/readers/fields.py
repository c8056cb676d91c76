"""Sky maps, climate fields and brain surfaces, which `data.fields` opens one file at a time."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from spherical.data.arrays import LazyArray
from spherical.data.examples import Examples, concatenated, side_by_side, unread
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
    file, targets = _opened(request.path, request), request.target_variables
    if request.needs_targets and not request.dense:
        targets = [name for name in file.unused if name.lower() in LABEL_NAMES][:1]
    return request.labelled(_examples([file], targets, request))


def read_each(paths: list[Path], request: Request) -> tuple[Examples, list[int]]:
    """A file for each example, or for each few. Also gives the number of examples in each."""
    files = [_opened(path, request) for path in paths]
    return _examples(files, request.target_variables, request), [*map(len, files)]


def with_maps(examples: Examples, second: Examples, name: str) -> Examples:
    """Take the inputs of ``second`` as the targets at each point of ``examples``."""
    if len(second) != len(examples):
        raise SphericalError(
            f"{name} holds {len(second):,} maps, but there are {len(examples):,} examples"
        )
    points = _order_of(second.grid, examples.grid) if examples.grid and second.grid else None
    if points is None:
        raise SphericalError(
            f"the inputs and the targets in {name} must lie on one grid, but they lie on "
            f"{examples.grid or 'none'} and {second.grid or 'none'}"
        )
    times = [part.times for part in (examples, second) if part.times is not None]
    differ = len(times) == 2 and not np.array_equal(times[0], times[1])
    note = "The targets have other times than the inputs, and were paired with them in order."
    maps = second.inputs.map(lambda chunk: chunk[:, points])
    return replace(examples, maps=maps, target_names=second.channel_names).noting(*[note] * differ)


def _opened(path: Path, request: Request) -> FieldFile:
    """The inputs. Unless they are taken later, the targets are not among them."""
    file, settings = _with_variables(path, request), request.settings
    shown = set() if settings.lead else set(file.names) & set(request.target_variables)
    if not shown or not request.dense:
        return file
    if settings.variables or shown == set(file.names):
        raise SphericalError(
            f"{path}: {shown.pop()} would be both an input and its own target. "
            "Name other inputs in data.variables, or set data.lead to predict a later time"
        )
    return _like(file, [name for name in file.names if name not in shown])


def _like(file: FieldFile, variables: list[str]) -> FieldFile:
    return open_fields(file.path, variables=variables, grid=file.grid)


def _with_variables(path: Path, request: Request) -> FieldFile:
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


def _examples(files: list[FieldFile], targets: list[str], request: Request) -> Examples:
    first, group, parts = files[0], request.group_variable, {}
    first_maps = _like(first, targets) if targets and request.dense else None
    for file in files:
        part = Examples(
            _aligned(file, first),
            groups=file.per_example(group) if group else None,
            times=file.times,
        )
        if first_maps is not None:
            maps = first_maps if file is first else _like(file, targets)
            if maps.axes != file.axes:
                raise SphericalError(
                    f"{file.path}: inputs run over {file.axes}, but targets over {maps.axes}"
                )
            part = replace(part, maps=_aligned(maps, first_maps))
        elif targets:
            part = replace(part, targets=side_by_side([*map(file.per_example, targets)]))
        parts[str(file.path)] = part
    unused = {name for file in files for name in file.unused} - {*targets, group}
    numbered = first.names == [*map(str, range(len(first.names)))]
    return replace(
        concatenated(parts),
        grid=first.grid,
        channel_names=None if numbered else first.names,
        target_names=targets or None,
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
    from scipy.spatial import KDTree

    # The tangent tells apart the many points that a grid may have on a pole.
    places, wanted_places = (np.hstack([g.points, g.tangent_axes[1]]) for g in (grid, wanted))
    distances, order = KDTree(places).query(wanted_places, distance_upper_bound=1e-5)
    return order if np.isfinite(distances).all() else None
