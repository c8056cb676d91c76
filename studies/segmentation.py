"""Scenes of four MNIST digits on the sphere, with a label at each point.

The task is modelled on that of Gerken et al. (arXiv:2202.03990). docs/studies.md describes it.
"""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import torch

from spherical.data.maps import bilinear_samples
from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.quadrature import gauss
from spherical.geometry.rotations import random_rotations
from spherical.models.answers import answers, paired
from spherical.models.network import Network

MNIST = Path(__file__).parents[1] / "data" / "mnist"
GRID = gauss(48)
MAP = ProjectionSettings(map="equidistant", edge_degrees=50)
DIGITS = 4
LONGITUDE_JITTER, HIGHEST_LATITUDE = np.radians(8), np.radians(20)
INK_ABOVE = 0.5
# Every tenth of MNIST's training digits is kept for the validation scenes.
VALIDATION_STRIDE = 10
SIZES = {"train": 24_000, "validation": 1_350, "test": 2_250}
CHUNK = 32


def scenes(
    split: str, count: int | None = None, rotated: bool = False, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Signals from 0 to 1 and labels, each ``(count, points)`` on `GRID`.

    The label is 0 for the background, and else 1 + the digit. With ``rotated``, these are the same
    scenes, each turned whole before it is sampled. No digit recurs until all have been used.
    """
    images, digits = digits_of(split)
    count = SIZES[split] if count is None else count
    generator = np.random.default_rng([seed, [*SIZES].index(split)])
    rounds = range(-(-count * DIGITS // len(digits)))
    order = np.concatenate([generator.permutation(len(digits)) for _ in rounds])
    chosen = order[: count * DIGITS].reshape(count, DIGITS)
    frames = digit_frames(count, generator)
    if rotated:
        frames = frames @ random_rotations(count, generator).mT[:, None]
    signals, labels = (np.empty((count, len(GRID)), kind) for kind in (np.float32, np.uint8))
    for start in range(0, count, CHUNK):
        part = slice(start, start + CHUNK)
        signals[part], labels[part] = drawn(
            images[chosen[part]], digits[chosen[part]], frames[part]
        )
    return signals, labels


def digits_of(split: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and classes that a split's scenes draw on. A 9 would be a turned 6."""
    part = "t10k" if split == "test" else "train"
    images = _idx(f"{part}-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28)
    digits = _idx(f"{part}-labels-idx1-ubyte.gz", header=8)
    kept = digits < 9
    if split != "test":
        kept &= (np.arange(len(digits)) % VALIDATION_STRIDE == 0) == (split == "validation")
    return images[kept], digits[kept]


def drawn(
    images: np.ndarray, digits: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Signals and labels. Each digit's frame has the rows right, up and centre."""
    axes = torch.tensor(frames, dtype=torch.float32).flatten(0, 1).transpose(0, 1)
    directions = axes @ torch.tensor(GRID.points.T, dtype=torch.float32)
    pixels = torch.tensor(images).flatten(0, 1)[..., None] / 255
    signals, strongest = bilinear_samples(pixels, directions, MAP).view(*digits.shape, -1).max(1)
    labels = (1 + torch.tensor(digits).gather(1, strongest)) * (signals > INK_ABOVE)
    return signals.numpy(), labels.numpy()


def make_data(folder: Path) -> None:
    """One file of upright scenes, and one whose scenes are rotated, save those for testing."""
    for name in "upright", "rotated":
        arrays = {}
        for split in SIZES:
            rotated = name == "rotated" and split != "test"
            arrays[f"x_{split}"], arrays[f"y_{split}"] = scenes(split, rotated=rotated)
        np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)


def findings(models: dict[str, Network], data: Path, folder: Path) -> list[dict[str, Any]]:
    """The scores on test scenes that were rotated before sampling, and the first such scene."""
    signals, labels = scenes("test", rotated=True)
    rows = []
    for name, model in models.items():
        sources, targets = paired(model.projection, model.task, signals, labels, GRID)
        records = answers(model, sources, None, targets)
        figures = model.task.summary(targets, records, records[None])
        score, low, high = (100 * figures[f"rotated_{key}"] for key in ("miou", "low", "high"))
        rows.append({"model": name, "mIoU, %": score, "95% interval": f"{low:.2f} to {high:.2f}"})
    draw_scene(models["upright/spin"], signals[0], labels[0], folder / "scene.png")
    text = (
        f"These are the same {len(signals):,} test scenes, each turned by a rotation of its own "
        "and only then sampled, so that no value is moved to a neighbouring point."
    )
    return [
        {"title": "Rotated before sampling", "text": text, "rows": rows},
        {"title": "The first rotated test scene", "picture": "scene.png"},
    ]


def draw_scene(model: Network, signal: np.ndarray, labels: np.ndarray, path: Path) -> None:
    # The race takes its scenes from this module, in an environment that has no matplotlib.
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    from spherical.report.globe import draw
    from spherical.report.plotting import picture

    given = model.task.predictions(model(signal[None]))[0]
    palette = ["white", *colormaps["tab10"](np.delete(np.arange(10), 7))]
    with picture(path, 1, 3, (2.9, 1.8)) as [panels]:
        draw(panels[0], signal, GRID, cmap="Greys", smooth=False)
        for panel, classes in zip(panels[1:], (labels, given), strict=True):
            draw(panel, classes, GRID, cmap=ListedColormap(palette), vmin=-0.5, vmax=9.5)
        for panel, title in zip(panels, ("input", "target", "prediction"), strict=True):
            panel.set_title(title)
        keys = [Patch(color=c, label=str(digit)) for digit, c in enumerate(palette[1:])]
        panels[0].figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))


def digit_frames(count: int, generator: np.random.Generator) -> np.ndarray:
    """East, north and the centre of each digit, as ``(count, DIGITS, 3, 3)``."""
    longitude = (
        np.arange(DIGITS) * 2 * np.pi / DIGITS
        + generator.uniform(-LONGITUDE_JITTER, LONGITUDE_JITTER, (count, DIGITS))
        + generator.uniform(0, 2 * np.pi, (count, 1))
    )
    latitude = generator.uniform(-HIGHEST_LATITUDE, HIGHEST_LATITUDE, (count, DIGITS, 1))
    outwards = np.stack([np.cos(longitude), np.sin(longitude), 0 * longitude], axis=-1)
    centre = np.cos(latitude) * outwards + np.sin(latitude) * [0, 0, 1]
    east = np.cross([0, 0, 1], outwards)
    return np.stack([east, np.cross(centre, east), centre], axis=-2)


def _idx(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((MNIST / name).read_bytes()), np.uint8, offset=header)
