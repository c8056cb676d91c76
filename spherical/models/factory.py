"""Making a model from its name and settings."""

from pathlib import Path
from typing import Any

import torch

from spherical.config import explained
from spherical.data.projection_settings import ProjectionSettings, resolved
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec
from spherical.geometry.icosphere import Icosphere, icosphere
from spherical.geometry.transforms import highest_degree, require_resolved
from spherical.models import lookup
from spherical.models.config import FORMAT_VERSION, ModelConfig, upgraded
from spherical.models.domain import Domain
from spherical.models.network import Network
from spherical.tasks import TASKS

# For values on a grid, unless the grid holds less or `lmax` asks for more.
GRID_BAND_LIMIT = 31


def make_model(
    name: str,
    *,
    dtype: torch.dtype | None = None,
    model_file: Path | None = None,
    mesh: Icosphere | None = None,
    **settings: Any,
) -> Network:
    """Make an untrained model.

    ``name`` is one of the library's architectures, or the file ``models/NAME.py`` under the
    working folder; ``model_file`` is the `Path` of a file anywhere else. The settings are:

    - ``grid``: where the model runs, if its data lies on a grid. Without one, the model takes
      images, and puts them on the icosphere of ``rank`` (2).
    - ``band_limit``: the highest degree that is kept of the data. It defaults to 10 for images and
      to 31 on a grid, or to as much as the grid resolves.
    - ``projection``: a mapping like that section of params.yaml.
    - ``channels`` (1), ``vectors`` (pairs of an east and a north channel), ``masked`` (whether
      values may be missing) and ``rotations`` (``"all"`` or ``"polar"``).
    - ``task``: ``"classification"``, ``"regression"``, ``"segmentation"`` or ``"field"``.
    - For classes: ``classes`` (9, until `fit` sees targets), ``class_names``, and for a
      segmentation ``background_label``.
    - For numbers: ``target_channels`` (1) or ``target_names``. For a field also
      ``target_vectors``, and ``predicts_inputs`` if the targets are the inputs at a later time.
    - The architecture's own options, as keywords or in the mapping ``options``. ``dim`` and
      ``lmax`` are ignored by architectures that do not use them.

    A checkpoint's JSON config can be passed whole.

    >>> make_model("spectral", rank=2, dim=16, lmax=6, classes=9).parameter_count()
    2057
    """
    if not isinstance(model_file, Path | None):
        # JSON cannot make a Path, so no config can have code imported by naming it.
        raise SphericalError("model_file must be a pathlib.Path")
    settings.pop("checksums", None)
    version = settings.pop("format_version", FORMAT_VERSION)
    settings = upgraded({"name": name, **settings}, version, name)
    file = model_file or lookup.model_file(name, settings.get("own_model"))
    build = lookup.builder(file)
    known = {key: value for key, value in settings.items() if key in ModelConfig.model_fields}
    loose = {key: value for key, value in settings.items() if key not in known}
    band_limit = loose.pop("band_limit", None)
    options = lookup.resolve_options(name, build, loose | settings.get("options", {}))
    known["own_model"] = not build.__module__.startswith(f"{__package__}.")
    with explained(name):
        projection, grid = _placed(known, band_limit, options.get("lmax", 0))
        if mesh is not None and mesh.spec == grid.spec:
            grid = mesh
        known |= {"options": options, "projection": projection, "grid": grid.spec}
        known["rank"] = grid.spec.get("rank", known.get("rank", 2))
        config = ModelConfig(**_completed(known))
    require_resolved(grid, projection.band_limit, "band_limit")
    domain = Domain(
        grid=grid,
        mesh=icosphere(config.rank) if mesh is None else mesh,
        band_limit=projection.band_limit,
        channels=config.width,
        dense=TASKS[config.task].dense,
        home=grid_from_spec(config.home_grid) if config.home_grid else None,
    )
    model = Network(config, domain, build)
    return model if dtype is None else model.to(dtype)


def _completed(settings: dict[str, Any]) -> dict[str, Any]:
    """With what follows from the other settings."""
    implied = {}
    if settings.get("predicts_inputs"):
        implied = {
            "target_channels": settings.get("channels", 1),
            "target_vectors": settings.get("vectors", []),
        }
    for count, names in (
        ("classes", "class_names"),
        ("classes", "labels"),
        ("target_channels", "target_names"),
    ):
        if settings.get(names):
            implied[count] = len(settings[names])
    settings = implied | settings
    keys = {"vectors", "target_vectors"} & set(settings)
    return settings | {key: [list(pair) for pair in settings[key]] for key in keys}


def _placed(
    settings: dict[str, Any], band_limit: int | None, lmax: int
) -> tuple[ProjectionSettings, Grid]:
    """The projection with nothing left open, and the grid that the model runs on."""
    given, rank = settings.get("projection", {}), settings.get("rank", 2)
    chosen = given.model_dump() if isinstance(given, ProjectionSettings) else dict(given)
    if band_limit is not None:
        chosen["band_limit"] = band_limit
    task = settings.get("task")
    if task in ("segmentation", "field") and "grid" not in settings and not chosen.get("map"):
        chosen["map"] = "grid"
    if task == "segmentation" and not settings.get("vectors"):
        # Boundaries are sharper than any band limit.
        chosen.setdefault("sampling", "point")
    projection, grid = ProjectionSettings(**chosen), settings.get("grid")
    if isinstance(grid, dict):
        grid = grid_from_spec(grid)
    if not isinstance(grid, Grid | None):
        raise SphericalError(
            f"grid must be a grid, such as spherical.healpix(32), not {grid!r:.60}"
        )
    if grid is None or projection.map is None:
        projection, grid = resolved(projection, rank, grid)
    elif projection.grid is not None:
        raise SphericalError("give either grid or the projection's grid, and not both")
    if "band_limit" not in chosen:
        wanted = max(GRID_BAND_LIMIT, lmax) if projection.map == "grid" else projection.band_limit
        projection = projection.model_copy(update={"band_limit": min(wanted, highest_degree(grid))})
    return projection, grid
