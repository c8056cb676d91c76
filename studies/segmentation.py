"""Scenes of four MNIST digits on the sphere, with a label at each point.

The task is modelled on that of Gerken et al. (arXiv:2202.03990). docs/studies.md describes it.
"""

import gzip
from pathlib import Path

import numpy as np
import torch

from spherical.data.maps import bilinear_samples
from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.quadrature import gauss
from spherical.geometry.rotations import random_rotations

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
    frames = _frames(count, generator)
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
    """Write the upright scenes, and the held-out ones again as they are when turned."""
    for name, splits in ("upright", [*SIZES]), ("rotated", ["validation", "test"]):
        arrays = {}
        for split in splits:
            arrays[f"x_{split}"], arrays[f"y_{split}"] = scenes(split, rotated=name == "rotated")
        np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)


def _frames(count: int, generator: np.random.Generator) -> np.ndarray:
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
