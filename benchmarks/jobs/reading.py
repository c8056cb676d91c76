"""Reading each format, into memory or into the pipeline's store."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import spherical
from benchmarks.jobs import Call, Job, noise, spiral, weather

CLASSES = 3


def pixels(*shape: int) -> np.ndarray:
    """Sparse noise, which compresses about as well as handwriting does."""
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    return values * (values > 200)


def write_pictures(count: int, shape: tuple[int, int], suffix: str) -> None:
    for number, image in enumerate(pixels(count, 37, 45, 3)):
        (folder := Path("data", str(number % CLASSES))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize(shape, Image.Resampling.NEAREST).save(
            folder / f"{number}{suffix}"
        )


def write_idx(count: int) -> None:
    Path("data").mkdir()
    labels = (np.arange(count) % CLASSES).astype(np.uint8)
    for name, array in ("images-idx3", pixels(count, 31, 31)), ("labels-idx1", labels):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        Path(f"data/train-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes(), 1))


def write_npz(count: int) -> None:
    np.savez("data.npz", x=pixels(count, 31, 31), y=np.arange(count) % CLASSES)


def write_npy(count: int, nside: int) -> None:
    np.save("data.npy", noise(count, 12 * nside**2))
    np.save("labels.npy", np.arange(count) % CLASSES)


def write_fits(nside: int, order: str, names: str, paths: list[str]) -> None:
    from astropy.table import Table

    header = {"PIXTYPE": "HEALPIX", "NSIDE": nside, "ORDERING": order}
    for path, maps in zip(paths, noise(len(paths), len(names), 12 * nside**2), strict=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Table([*maps], names=[*names], meta=header, copy=False).write(path)


def write_climate(path: str, count: int, rows: int) -> None:
    import xarray

    spec = weather(rows).spec
    axes = {"time": np.arange(count), "lat": spec["latitudes"], "lon": spec["longitudes"]}
    variables = {
        "t": ([*axes], noise(*map(len, axes.values()))),
        "label": ("time", np.arange(count) % CLASSES),
    }
    dataset = xarray.Dataset(variables, axes)
    if path.endswith(".zarr"):
        dataset.to_zarr(path, consolidated=False)
    else:
        dataset.to_netcdf(path)


def write_gifti(points: int) -> None:
    from nibabel.gifti import GiftiDataArray, GiftiImage

    GiftiImage(darrays=[GiftiDataArray(100 * spiral(points), "pointset")]).to_filename("sphere.gii")
    GiftiImage(darrays=[*map(GiftiDataArray, noise(4, points))]).to_filename("data.gii")


def reading(path: str, **options: Any) -> Call:
    return lambda: spherical.read(path, **options)


def projecting(path: str, **settings: Any) -> Call:
    from spherical.data.dataset import project_data
    from spherical.data.projection_settings import ProjectionSettings
    from spherical.data.settings import DataSettings

    data, projection = DataSettings(path=path, **settings), ProjectionSettings(grid="icosphere")
    return partial(project_data, data, projection, spherical.icosphere(2), Path("store"))


def _read(given: str, files: Call, path: str, **options: Any) -> Job:
    return Job("`spherical.read`", given, partial(reading, path, **options), files)


def _project(given: str, files: Call, path: str = "data", **settings: Any) -> Job:
    return Job("read, split and project", given, partial(projecting, path, **settings), files)


def _climate(job: Any, kind: str, path: str, count: int, rows: int) -> Job:
    given = f"{kind}, {count:,} maps of {rows} × {2 * rows - 2}"
    return job(given, partial(write_climate, path, count, rows), path)


JOBS = [
    _read(
        "FITS, nside 48, 3 columns", partial(write_fits, 48, "RING", "IQU", ["a.fits"]), "a.fits"
    ),
    _read(
        "FITS, nside 2,048, nested", partial(write_fits, 2048, "NESTED", "I", ["a.fits"]), "a.fits"
    ),
    *(
        _climate(_read, kind, path, count, rows)
        for kind, path in [("NetCDF", "data.nc"), ("Zarr", "data.zarr")]
        for count, rows in [(365, 73), (50, 721)]
    ),
    *(
        _read(f"GIFTI, {n:,} vertices", partial(write_gifti, n), "data.gii", sphere="sphere.gii")
        for n in (10_242, 163_842)
    ),
    _project("300 PNG files of 37 × 45", partial(write_pictures, 300, (45, 37), ".png")),
    _project("3,000 PNG files of 37 × 45", partial(write_pictures, 3000, (45, 37), ".png")),
    _project("150 JPEG files of 1000 × 1500", partial(write_pictures, 150, (1500, 1000), ".jpg")),
    *(_project(f"IDX, {n:,} images of 31 × 31", partial(write_idx, n)) for n in (7000, 70_000)),
    *(
        _project(f".npz, {n:,} images of 31 × 31", partial(write_npz, n), "data.npz")
        for n in (7000, 200_000)
    ),
    *(
        _project(
            f".npy, {count:,} maps of nside {nside}",
            partial(write_npy, count, nside),
            "data.npy",
            labels="labels.npy",
            grid={"kind": "healpix", "nside": nside, "order": "ring"},
        )
        for count, nside in [(700, 12), (150, 200)]
    ),
    _project(
        "200 FITS files of nside 24",
        partial(write_fits, 24, "RING", "I", [f"data/{n % CLASSES}/{n}.fits" for n in range(200)]),
    ),
    _climate(_project, "NetCDF", "data.nc", 3000, 73),
]
