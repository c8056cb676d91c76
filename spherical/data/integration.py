"""An image's harmonic coefficients, as integrals of its bilinear interpolant."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from spherical.data.maps import S2CNN_EDGE_DEGREES, bilinear_taps
from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.spin_harmonics import factors, waves
from spherical.limits import MAX_TABLE_BYTES, require_bytes


def image_coefficients(images: Tensor, settings: ProjectionSettings) -> Tensor:
    """From ``(n, height, width, channels)`` to ``(n, harmonics, channels)``."""
    planes = _shrunk(images.permute(0, 3, 1, 2), settings.longest_side)
    matrix = _integrals((planes.shape[2], planes.shape[3]), settings, images.dtype)
    return (planes.flatten(2) @ matrix).mT


def _shrunk(planes: Tensor, longest: int) -> Tensor:
    """Average away detail far beyond the band limit, which would only cost memory."""
    scale = longest / max(planes.shape[2:])
    if scale >= 1:
        return planes
    rows, columns = (_averages(side, max(1, round(side * scale))) for side in planes.shape[2:])
    return rows.to(planes.dtype) @ planes @ columns.to(planes.dtype).T


@lru_cache(maxsize=8)
def _averages(side: int, shorter: int) -> Tensor:
    """Antialiased resizing as a matrix, which unlike the operator exports to ONNX unchanged."""
    units = torch.eye(side, dtype=torch.float64)[None, None]
    return functional.interpolate(units, (shorter, side), mode="bilinear", antialias=True)[0, 0]


@lru_cache(maxsize=4)
def _integrals(shape: tuple[int, int], settings: ProjectionSettings, dtype: torch.dtype) -> Tensor:
    """``(pixels, harmonics)``: the harmonics' integrals against each pixel's bilinear tent."""
    edge = S2CNN_EDGE_DEGREES if settings.southern else settings.edge_degrees
    pixels_pole_to_pole = max(shape) * (90 / max(edge, 30) if settings.flat else 0.5)
    count = harmonic_count(settings.band_limit)
    size = 8 * shape[0] * shape[1] * count
    require_bytes(
        f"projecting {shape[0]}×{shape[1]} images to this band_limit", size, MAX_TABLE_BYTES
    )
    grid = gauss_legendre(int(8 * pixels_pole_to_pole) + 2 * settings.band_limit + 32)
    [(profiles, wave_of)] = factors(grid.colatitudes, settings.band_limit, 0)
    columns = len(grid.columns)
    along = torch.tensor(waves(grid.columns, settings.band_limit)).flatten(1)
    rings = torch.tensor(grid.points).split(columns)
    matrix = torch.zeros(shape[0] * shape[1], count, dtype=torch.float64)
    # A harmonic is a wave times a profile, so each tent is first summed along each ring.
    for ring, profile in zip(
        rings, torch.tensor(profiles * grid.weights[::columns]).T, strict=True
    ):
        pixels, weights = bilinear_taps(ring, shape, settings)
        crossed, place = pixels.unique(return_inverse=True)
        tents = weights.new_zeros(columns, len(crossed)).scatter_add_(1, place, weights)
        matrix.index_add_(0, crossed, (tents.T @ along)[:, wave_of].mul_(profile))
    return matrix.to(dtype)
