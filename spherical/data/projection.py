"""From images to signals on a grid, in two steps so that one image can be rotated many times."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from spherical.data.maps import S2CNN_EDGE_DEGREES, bilinear_samples, bilinear_taps
from spherical.data.projection_settings import ProjectionSettings
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import harmonic_count, harmonics
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.rotations import as_rotations, rotate_coefficients
from spherical.geometry.transforms import analysis, require_resolved, synthesis
from spherical.limits import MAX_TABLE_BYTES, require_bytes

# Work on about this many values at a time, so that memory does not grow with the input.
CHUNK_VALUES = 2**21


class Projection:
    """``encode`` makes sources once; ``sample`` turns them into signals, rotated or not.

    A source is an image's harmonic coefficients ``(harmonics, channels)``, which rotate exactly.
    With point sampling it is the image itself, ``(height, width, channels)``.
    """

    def __init__(
        self, settings: ProjectionSettings, grid: Grid, dtype: torch.dtype = torch.float32
    ) -> None:
        require_resolved(grid, settings.band_limit, "band_limit")
        self.settings, self.grid, self.dtype = settings, grid, dtype

    def encode(self, images: ArrayLike | Tensor) -> Tensor:
        """Sources for ``(n, height, width[, channels])``, or ``(n, points[, channels])``.

        Unsigned integers are scaled to 0 … 1 by their type's range; floats are kept as they are.
        """
        array = images.numpy(force=True) if isinstance(images, Tensor) else np.asarray(images)
        array = self._with_channels(array)
        step = max(1, CHUNK_VALUES // int(np.prod(array.shape[1:])))
        first = self._encode(array[:step])
        sources = first.new_empty(len(array), *first.shape[1:])
        sources[:step] = first
        for start in range(step, len(array), step):
            sources[start : start + step] = self._encode(array[start : start + step])
        return sources

    def sample(self, sources: Tensor, rotations: ArrayLike | Tensor | None = None) -> Tensor:
        """Signals ``(n, points, channels)``, each turned by its rotation."""
        matrices = None if rotations is None else as_rotations(rotations, len(sources))
        channels = sources.shape[-1]
        signals = torch.empty(len(sources), len(self.grid), channels, dtype=self.dtype)
        step = max(1, CHUNK_VALUES // (4 * len(self.grid) * channels))
        sample = self._sample_points if self.settings.sampling == "point" else self._synthesise
        for start in range(0, len(sources), step):
            part = slice(start, start + step)
            turned = None if matrices is None else matrices[part]
            signals[part] = sample(sources[part].to(self.dtype), turned)
        return signals

    def _with_channels(self, array: np.ndarray) -> np.ndarray:
        on_grid = self.settings.map == "grid"
        axes = 2 if on_grid else 3
        shaped = array[..., None] if array.ndim == axes else array
        wrong_length = on_grid and shaped.shape[1:2] != (len(self.grid),)
        if shaped.ndim != axes + 1 or wrong_length or 0 in shaped.shape[1:]:
            expected = len(self.grid) if on_grid else "height, width"
            raise SphericalError(
                f"expected an array of shape (n, {expected}[, channels]), not {array.shape}"
            )
        if array.dtype.kind != "f" and array.dtype not in (np.uint8, np.uint16, np.bool_):
            raise SphericalError(f"expected uint8, uint16 or float values, not {array.dtype}")
        return shaped

    def _encode(self, array: np.ndarray) -> Tensor:
        values = torch.from_numpy(
            array.astype(np.float64 if self.dtype.itemsize > 4 else np.float32)
        )
        if array.dtype.kind == "u":
            values /= np.iinfo(array.dtype).max
        elif not values.isfinite().all():
            raise SphericalError("the input holds NaN or infinite values")
        values = values.to(self.dtype)
        if self.settings.map == "grid":
            return self._analysis(values.transpose(0, 1)).transpose(0, 1)
        if self.settings.sampling == "point":
            return values
        values = _shrunk(values, self.settings.longest_side)
        matrix = _image_to_coefficients(values.shape[1:3], self.settings).to(self.dtype)
        return (values.flatten(1, 2).mT.contiguous() @ matrix).mT

    def _synthesise(self, sources: Tensor, rotations: np.ndarray | None) -> Tensor:
        coefficients = sources.transpose(0, 1).contiguous()
        if rotations is not None:
            coefficients = rotate_coefficients(coefficients, rotations)
        return self._synthesis(coefficients).transpose(0, 1)

    def _sample_points(self, images: Tensor, rotations: np.ndarray | None) -> Tensor:
        # The transpose of a rotation is its inverse.
        inverses = images.new_tensor(
            np.eye(3)[:, None] if rotations is None else rotations.transpose(2, 0, 1)
        )
        signals = bilinear_samples(images, inverses.contiguous() @ self._points, self.settings)
        return _quantised(signals) if self.settings.quantise else signals

    @cached_property
    def _points(self) -> Tensor:
        return torch.tensor(self.grid.points.T, dtype=self.dtype).contiguous()

    @cached_property
    def _analysis(self) -> nn.Module:
        return analysis(self.grid, self.settings.band_limit).to(self.dtype)

    @cached_property
    def _synthesis(self) -> nn.Module:
        return synthesis(self.grid, self.settings.band_limit).to(self.dtype)


def _quantised(signals: Tensor) -> Tensor:
    """Each signal stretched to 0 … 255, truncated to whole numbers, and divided by 255."""
    rows = signals.flatten(1)
    low, high = rows.amin(dim=1, keepdim=True), rows.amax(dim=1, keepdim=True)
    stretched = (rows - low).div_(torch.where(high > low, high - low, 1))
    return stretched.mul_(255).floor_().div_(255).view(signals.shape)


def _shrunk(images: Tensor, longest: int) -> Tensor:
    """Average away detail far beyond the band limit, which would only cost memory."""
    scale = longest / max(images.shape[1:3])
    if scale >= 1:
        return images
    size = [max(1, round(side * scale)) for side in images.shape[1:3]]
    planes = images.permute(0, 3, 1, 2)
    return functional.interpolate(planes, size, mode="bilinear", antialias=True).permute(0, 2, 3, 1)


@lru_cache(maxsize=4)
def _image_to_coefficients(shape: tuple[int, int], settings: ProjectionSettings) -> Tensor:
    """``(pixels, harmonics)``: the harmonics' integrals against each pixel's bilinear tent."""
    flat = settings.map != "equirectangular"
    edge = S2CNN_EDGE_DEGREES if settings.map == "s2cnn" else settings.edge_degrees
    pixels_pole_to_pole = max(shape) * (90 / max(edge, 30) if flat else 0.5)
    grid = gauss_legendre(int(8 * pixels_pole_to_pole) + 2 * settings.band_limit + 32)
    count = harmonic_count(settings.band_limit)
    size = 8 * shape[0] * shape[1] * count
    require_bytes(
        f"projecting {shape[0]}×{shape[1]} images to this band_limit", size, MAX_TABLE_BYTES
    )
    matrix = torch.zeros(shape[0] * shape[1], count, dtype=torch.float64)
    step = CHUNK_VALUES // count
    for start in range(0, len(grid), step):
        points, areas = grid.points[start : start + step], grid.weights[start : start + step]
        weighted = torch.tensor(
            harmonics(points, settings.band_limit) * areas[:, None]
        ).contiguous()
        indices, weights = bilinear_taps(torch.tensor(points), shape, settings)
        for tap in range(4):
            matrix.index_add_(0, indices[:, tap], weighted * weights[:, tap, None])
    return matrix
