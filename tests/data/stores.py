"""Small data sets, and the stores that are made of them."""

from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
from PIL import Image

from spherical.data.dataset import project_data
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.readers.formats import read_examples
from spherical.data.readers.request import Request
from spherical.data.settings import DataSettings
from spherical.data.store import open_split
from spherical.files import read_json
from spherical.geometry.icosphere import icosphere
from spherical.tasks import TASKS

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 6, 9), np.uint8)
LABELS = np.arange(40, dtype=np.uint8) % 4 + 1
MAPS = np.random.default_rng(1).normal(size=(40, 48)).astype(np.float32)
RING = {"kind": "healpix", "nside": 2, "order": "ring"}


class Store(NamedTuple):
    folder: Path
    summary: dict
    config: dict

    @property
    def notes(self):
        """But for the one on the band limit, which noise always gets."""
        return " ".join(note for note in self.summary["notes"] if "band limit" not in note)

    def sources(self, split):
        return open_split(self.folder, split).inputs[:].numpy()

    def targets(self, split):
        return open_split(self.folder, split).targets


def projected(path, projection=None, task="classification", **data):
    folder = Path(mkdtemp(dir=path.parent))
    settings = ProjectionSettings(**{"band_limit": 2} | (projection or {}))
    data = DataSettings(path=str(path), **data)
    summary = project_data(data, settings, icosphere(1), folder, TASKS[task])
    return Store(folder, summary, read_json(folder / "config.json"))


def read(path, task="classification", **data):
    settings = DataSettings(path=str(path), **data)
    return read_examples(Request(settings, ProjectionSettings(), task=task))


def archive(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def pictures(folder, arrays, suffix=".png", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(folder / f"{number}{suffix}", **options)


def climate(path, hours, latitudes=(-67.5, -22.5, 22.5, 67.5), units="K", **variables):
    """Variables are ``(time,)``, or ``(time[, level], 4, 8)``."""
    import xarray as xr

    axes = {1: ["time"], 3: ["time", "lat", "lon"], 4: ["time", "level", "lat", "lon"]}
    coordinates = {
        "time": ("time", hours, {"units": "hours since 2001-01-01"}),
        "lat": list(latitudes),
        "lon": np.arange(8) * 45.0,
    }
    fields = {name: (axes[v.ndim], v, {"units": units}) for name, v in variables.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    xr.Dataset(fields, coordinates).to_netcdf(path)
    return path


def weather(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 4, 8))
