"""Time the product as users meet it, into interfaces.json. It needs a finished `dvc repro`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import spherical
from benchmarks.processes import alone, peak_memory
from spherical.analysis.audit import audit
from spherical.data.dataset import project_data, read_labelled
from spherical.data.inputs import InputSpec
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.files import rounded, write_json
from spherical.geometry.icosphere import icosphere
from spherical.geometry.rotations import random_rotations
from spherical.layers.linear import PointwiseLinear
from spherical.models.answers import answers
from spherical.training.resources import keep_freed_memory

CHECKPOINTS = Path("output/checkpoints")
STAGES = ["plan", "icosphere", "project", "train", "evaluate", "metrics", "report", "publish"]


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def process(*arguments: str | Path, repeats: int = 1) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(partial(subprocess.run, command, check=True, capture_output=True), repeats)


def library_times(images: np.ndarray) -> dict[str, float]:
    model, count = spherical.load(CHECKPOINTS / "exact.pt"), len(images)
    sources, rotations = model.projection.encode(images), random_rotations(count, 0)
    calls: dict[str, Callable[[], object]] = {
        "`spherical.load`, `exact`": partial(spherical.load, CHECKPOINTS / "exact.pt"),
        "project 1 image": partial(model.project, images[:1]),
        f"project {count:,} images": partial(model.project, images),
        f"project and rotate {count:,} images": partial(model.project, images, rotations),
        f"augment {count:,} encoded images": partial(
            model.projection.sample, sources[:], rotations
        ),
        f"evaluate `exact` on {count:,}": partial(answers, model, sources, 1),
        "audit `exact`": partial(audit, model),
    }
    return {name: seconds(call) for name, call in calls.items()}


def field_times() -> dict[str, float]:
    """Medians of three, so the first call's building of tables is left out."""
    import xarray

    latitudes, longitudes = np.linspace(90, -90, 721), np.arange(1440) / 4
    weather, sky = spherical.latlon(latitudes, longitudes), spherical.healpix(64)
    noise = np.random.default_rng(0).standard_normal((16, len(sky)), np.float32)
    maps = spherical.resample(noise, sky, weather)
    turning = spherical.make_model("spectral", grid=sky, band_limit=127)
    with tempfile.TemporaryDirectory() as scratch:
        path, axes = Path(scratch, "maps.nc"), {"lat": latitudes, "lon": longitudes}
        xarray.Dataset({"t": (("n", *axes), maps.reshape(16, 721, -1))}, axes).to_netcdf(path)
        calls: dict[str, Callable[[], object]] = {
            "read 16 maps of 721 × 1440 from NetCDF": partial(spherical.read, path),
            "resample them to nside 64": partial(spherical.resample, maps, weather, sky),
            "plot one, and save it": lambda: spherical.plot(maps[0], weather).savefig(BytesIO()),
            "project and rotate 16 maps at nside 64, degree 127": partial(
                turning.project, noise, random_rotations(16, 0)
            ),
        }
        return {name: seconds(call) for name, call in calls.items()}


def command_times(images: np.ndarray, folder: Path) -> dict[str, float]:
    files = [folder / f"{index}.png" for index in range(1000)]
    for path, image in zip(files, images, strict=False):
        Image.fromarray(image).save(path)
    command, checkpoint = partial(process, "-m", "spherical"), CHECKPOINTS / "exact.pt"
    return {
        "`spherical --help`": command("--help", repeats=5),
        "`spherical predict`, 1 image": command("predict", checkpoint, files[0]),
        "`spherical predict`, 1,000 images": command("predict", checkpoint, *files),
        "`spherical audit`": command("audit", checkpoint),
        "start-up of `import torch`, for scale": process("-c", "import torch"),
        **{f"start-up of stage `{s}`": process("-c", f"import stages.{s}") for s in STAGES},
    }


def share_of_peak() -> dict[str, float]:
    """Matrix-product arithmetic in a forward and backward pass, against the quickest product.

    The counter sees torch's operators, so it counts the arithmetic that they would need.
    """
    square, rows, layer = (
        torch.randn(1024, 1024),
        torch.randn(4096, 128),
        PointwiseLinear(128, 128, False),
    )
    with torch.no_grad():
        products = {1024**3: partial(torch.mm, square, square), 4096 * 128**2: partial(layer, rows)}
        peak = max(2 * work / seconds(call, 15) for work, call in products.items())
    shares = {"peak_gflops": peak / 1e9}
    for name in ("spectral", "sola", "exact"):
        step = partial(_train_step, spherical.make_model(name), 128)
        with FlopCounterMode(display=False) as counter:
            step()
        shares[name] = counter.get_total_flops() / seconds(step, 15) / peak
    return shares


def rank_5(name: str, **options: object) -> dict[str, float]:
    start = time.perf_counter()
    model = spherical.make_model(name, rank=5, lmax=62, **options)  # type: ignore[arg-type]
    built = time.perf_counter() - start
    return {"build_s": built, "run_s": seconds(partial(_train_step, model, 32))} | peak_memory()


def projecting(path: Path) -> dict[str, float]:
    data, store = DataSettings(path=str(path)), path.with_suffix("")
    work = partial(project_data, data, ProjectionSettings(), icosphere(2), store)
    return {"run_s": seconds(work, 1)} | peak_memory()


def _train_step(model: torch.nn.Module, batch: int) -> None:
    model(torch.rand(batch, len(model.get_buffer("vertices")))).sum().backward()


def main() -> None:
    lazy, labels, _ = read_labelled("data/mnist", InputSpec())
    digits = lazy[:][..., 0]
    jobs = {
        "`spectral` at rank 5, lmax 62: a training batch of 32": partial(rank_5, "spectral"),
        "`sola` at rank 5: the same": partial(rank_5, "sola"),
        "softmax `sola` with 4 heads at rank 5: the same": partial(
            rank_5, "sola", variant="softmax", heads=4
        ),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (1, 10):
            path = Path(scratch, f"{copies}.npz")
            images = np.tile(digits, (6 * copies, 1, 1))
            # Or the copies would be kept together as repeats.
            images[:, 0, :4] = np.arange(len(images), dtype=np.uint32).view(np.uint8).reshape(-1, 4)
            np.savez(path, x=images, y=np.tile(labels, 6 * copies))
            jobs[f"read, split and project {60_000 * copies:,} images"] = partial(projecting, path)
        large = {name: alone(job) for name, job in jobs.items()}
        commands = command_times(digits, Path(scratch))
    keep_freed_memory()
    results = {
        "threads": torch.get_num_threads(),
        "seconds": library_times(digits[:9_999]) | field_times() | commands,
        "large": large,
        "share_of_peak": share_of_peak(),
    }
    write_json(Path(__file__).with_name("interfaces.json"), rounded(results, 3))


if __name__ == "__main__":
    main()
