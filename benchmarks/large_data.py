"""Project a large data set and train an epoch on it, into large_data.json.

It writes the data to a temporary folder, and needs about three times its size on disk.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import spherical
from benchmarks.processes import alone, peak_memory
from spherical.data.dataset import project_data
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.sources import Sources
from spherical.data.store import open_split
from spherical.files import read_json, rounded, write_json

GRID = {"kind": "healpix", "nside": 32, "order": "ring"}
POINTS, BLOCK = 12 * 32**2, 512
# Point sampling keeps every value, so that training has to read as much as there was.
PROJECTION = ProjectionSettings(sampling="point", band_limit=4)


def write_data(folder: Path, gigabytes: float) -> None:
    count = int(gigabytes * 1e9 / (4 * POINTS)) // BLOCK * BLOCK
    generator, labels = np.random.default_rng(0), np.arange(count) % 2
    noise = generator.standard_normal((BLOCK, POINTS), np.float32) * (1 + labels[:BLOCK, None])
    blocks = (np.roll(noise, shift, axis=1).astype(np.float32) for shift in range(count // BLOCK))
    Sources.collect(blocks, count, folder / "maps.npy")
    np.save(folder / "labels.npy", labels)


def project(folder: Path) -> dict[str, float]:
    data = DataSettings(path=str(folder / "maps.npy"), labels=str(folder / "labels.npy"), grid=GRID)
    start = time.perf_counter()
    project_data(data, PROJECTION, spherical.icosphere(2), folder / "store")
    return {"seconds": time.perf_counter() - start} | peak_memory()


def train(folder: Path, in_memory: bool) -> dict[str, float]:
    model = spherical.make_model(
        "spectral", dim=2, lmax=4, **read_json(folder / "store/config.json")
    )
    inputs, targets = open_split(folder / "store", "train")
    chosen = Sources(inputs[:].numpy(), inputs.rows) if in_memory else inputs
    (epoch,) = spherical.fit(model, chosen, targets, epochs=1, batch_size=32)
    return {"seconds": epoch["seconds"]} | peak_memory()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8)
    gigabytes = parser.parse_args().gigabytes
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_data(folder, gigabytes)
        results = {
            "gigabytes": gigabytes,
            "project": alone(partial(project, folder)),
            "train_from_disk": alone(partial(train, folder, in_memory=False)),
            "train_in_memory": alone(partial(train, folder, in_memory=True)),
        }
    write_json(Path(__file__).with_name("large_data.json"), rounded(results, 3))


if __name__ == "__main__":
    main()
