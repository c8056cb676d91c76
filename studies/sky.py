"""Gaussian skies whose power falls with the degree l as A·(l / 10)^−slope.

The task is to read the slope, when A is not known. docs/studies.md describes it.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from astropy.io import fits
from astropy.table import Table
from scipy.optimize.elementwise import find_root

import spherical
from spherical.geometry.harmonics import degrees
from spherical.geometry.transforms import analysis, synthesis
from spherical.models.network import Network

NSIDE = 32
GRID = spherical.healpix(NSIDE)
LOWEST, HIGHEST, PIVOT = 2, 2 * NSIDE, 10
SLOPES, AMPLITUDES = (1, 3), (0.3, 3)
# A belt round the equator. The shift takes in just one of the rings on its edges, for a third.
MASK = abs(GRID.points[:, 2] + 0.01) < 1 / 3
UNSEEN = -1.6375e30
SIZES = {"train": 2_000, "validation": 400, "test": 2_000}
MAPS_A_FILE = 200
# The degree of each coefficient, and the coefficients that have power.
DEGREE = degrees(HIGHEST)
IN_BAND = DEGREE >= LOWEST
LOG_DEGREE = np.log(DEGREE[IN_BAND] / PIVOT)


def skies(split: str, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Maps ``(count, pixels)``, sampled at the pixels' centres with no noise, and their slopes."""
    count = SIZES[split] if count is None else count
    generator = np.random.default_rng([0, [*SIZES].index(split)])
    slopes = generator.uniform(*SLOPES, count)
    log_power = generator.uniform(*np.log(AMPLITUDES), count) - np.outer(LOG_DEGREE, slopes)
    coefficients = np.zeros((len(DEGREE), count), np.float32)
    coefficients[IN_BAND] = generator.normal(scale=np.exp(log_power / 2))
    return synthesis(GRID, HIGHEST)(torch.from_numpy(coefficients)).T.numpy(), slopes


def cramer_rao_bound() -> float:
    """The least standard deviation that an unbiased estimate of the slope can have.

    Each coefficient is Gaussian with log variance log A − slope·x, where x = log(l / 10), so its
    Fisher matrix is ½·(1, −x)ᵀ(1, −x). With A unknown, the sum leaves ½·Σ(x − mean x)² for the
    slope, whatever the slope and A are.
    """
    return float(2 / (len(LOG_DEGREE) * LOG_DEGREE.var())) ** 0.5


def likeliest_slopes(maps: np.ndarray) -> np.ndarray:
    """The maximum-likelihood estimate for each full sky.

    At the best A, the likelihood is flat where the whitened power has the same mean x as the
    coefficients have.
    """
    fitted = analysis(GRID, HIGHEST)(torch.tensor(maps.T).contiguous())
    squares = fitted.double().square().numpy()[IN_BAND].T

    def tilt(slopes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        whitened = squares[rows] * np.exp(np.outer(slopes, LOG_DEGREE))
        return whitened @ LOG_DEGREE / whitened.sum(axis=1) - LOG_DEGREE.mean()

    return find_root(tilt, (-2, 6), args=(np.arange(len(maps)),), tolerances={"xatol": 1e-5}).x


def make_data(folder: Path) -> None:
    """Write the same skies twice, whole and masked, as FITS tables with a map in each row."""
    header = {"PIXTYPE": "HEALPIX", "ORDERING": "RING", "NSIDE": NSIDE, "BAD_DATA": UNSEEN}
    for split in SIZES:
        whole, slopes = skies(split)
        for name, maps in ("full", whole), ("masked", np.where(MASK, np.float32(UNSEEN), whole)):
            (folder / name / split).mkdir(parents=True)
            for start in range(0, len(maps), MAPS_A_FILE):
                rows = slice(start, start + MAPS_A_FILE)
                table = Table({"SIGNAL": maps[rows], "SLOPE": slopes[rows]}, meta=header)
                fits.table_to_hdu(table).writeto(folder / name / split / f"{start:04}.fits")


def findings(models: dict[str, Network], data: Path, folder: Path) -> list[dict[str, Any]]:
    """Every estimate of the test skies' slopes, against the bound."""
    maps, slopes = skies("test")
    bound, estimates = cramer_rao_bound(), {"maximum likelihood, full sky": likeliest_slopes(maps)}
    for model in models.values():
        masked = model.config.masked
        seen = torch.tensor(np.where(MASK & masked, np.nan, maps))
        with torch.no_grad():
            given = torch.cat([model(part) for part in seen.split(50)])
        label = f"{model.config.name}, {'a third masked' if masked else 'full sky'}"
        estimates[label] = given[:, 0].numpy()
    errors = {name: np.mean((given - slopes) ** 2) ** 0.5 for name, given in estimates.items()}
    text = (
        f"For the full sky, the Cramér–Rao bound on the slope is {bound:.4f}. "
        f"On {len(slopes):,} test skies, an RMSE is uncertain by about "
        f"{1.96 / (2 * len(slopes)) ** 0.5:.0%} (95%). If information went with area, masking a "
        f"third would raise the least error {1.5**0.5:.2f} times."
    )
    rows = [
        {
            "estimate": name,
            "RMSE": round(float(e), 4),
            "times the bound": round(float(e) / bound, 2),
        }
        for name, e in errors.items()
    ]
    return [{"title": "Against the Cramér–Rao bound", "text": text, "rows": rows}]
