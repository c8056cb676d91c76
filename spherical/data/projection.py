"""From inputs to fields on a grid, in two steps so that one input can be rotated many times."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from spherical.data.bands import ToCoefficients, ToValues
from spherical.data.checks import Located, checked_chunks, located
from spherical.data.inputs import InputSpec
from spherical.data.integration import image_coefficients
from spherical.data.maps import bilinear_samples
from spherical.data.sources import Sources
from spherical.data.standardiser import with_masks
from spherical.data.turning import turned_to_nearest
from spherical.data.values import slices
from spherical.geometry import rotations as turning
from spherical.geometry.grid import Grid
from spherical.geometry.grids import grid_from_spec
from spherical.geometry.latlon import panorama
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.transforms import require_resolved

# Past this band, a panorama's table of integrals would be huge, so its pixels are fitted as a grid.
INTEGRATED_UP_TO = 95

Rotations = ArrayLike | Tensor | None


class Projection:
    """``encode`` makes sources once; ``sample`` turns them into fields, rotated or not.

    A source is an input's harmonic coefficients ``(harmonics, width)``, which rotate exactly.
    With point sampling it is the image or the map itself. Either way the
    background has been subtracted, and any masks follow the channels.
    `sample` runs on ``device``, where its sources must be.
    """

    def __init__(
        self,
        spec: InputSpec,
        dtype: torch.dtype = torch.float32,
        grid: Grid | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.spec, self.settings, self.dtype = spec, spec.projection, dtype
        self._like = torch.empty(0, dtype=dtype, device=device)
        self.grid = grid_from_spec(spec.grid) if grid is None else grid
        require_resolved(self.grid, self.settings.band_limit, "band_limit")
        masks = spec.width - spec.channels
        # A quantised signal has lost its units, and its background with them.
        self._origin = spec.origin * (not self.settings.quantise)
        self._shift = self._like.new_tensor(np.pad(spec.mean - self._origin, (0, masks)))
        self._std = self._like.new_tensor(np.pad(spec.std, (0, masks), constant_values=1))
        self._fits: dict[Grid, nn.Module] = {}

    def encode(self, inputs: Any, grid: Grid | None = None, into: Path | None = None) -> Sources:
        """Check and encode images ``(n, height, width[, channels])``, or values
        ``(n, points[, channels])`` on ``grid``, by default the model's."""
        if isinstance(inputs, Sources):
            return inputs
        given = located(self.spec, self.grid, inputs, grid)
        parts = (
            self.encode_values(_tensor(values), given.grid).numpy()
            for values in checked_chunks(self.spec, given)
        )
        return Sources.collect(parts, len(given.inputs), into)

    def encode_values(self, values: Tensor, grid: Grid | None = None) -> Tensor:
        """Sources for floats with an axis of channels, unchecked."""
        centred = self._centred(values)
        if self.settings.sampling != "point":
            return self._fitted(centred, grid)
        if grid is None or grid.matches(self.grid):
            return centred
        from spherical.geometry.resampling import resample

        return _tensor(resample(centred, grid, self.grid, method="nearest"))

    def _fitted(self, centred: Tensor, grid: Grid | None) -> Tensor:
        if grid is None and not self.settings.flat and self.settings.band_limit > INTEGRATED_UP_TO:
            grid, centred = panorama(*centred.shape[1:3]), centred.flatten(1, 2)
        if grid is None:
            return image_coefficients(centred, self.settings.band_limited())
        if grid not in self._fits:
            require_resolved(grid, self.settings.band_limit, "band_limit")
            fit = ToCoefficients(grid, self.settings.band_limit, self.spec.vectors)
            self._fits = {grid: fit.to(self.dtype)}
        return self._fits[grid](centred.transpose(0, 1).contiguous()).transpose(0, 1)

    def sample(self, sources: Tensor, rotations: Rotations = None) -> Tensor:
        """The body's standardised input ``(n, points, width)``, each turned by its rotation."""
        return self._in_chunks(sources, rotations, self._scalars).sub_(self._shift).div_(self._std)

    def signals(
        self, sources: Tensor, rotations: Rotations = None, float64: bool = False
    ) -> Tensor:
        """Values in the data's units ``(n, points, channels)``, with NaN where they are missing."""
        values = self._in_chunks(sources, rotations, self._components)
        if self.spec.masked:
            values, masks = values.chunk(2, dim=-1)
            # The band limit blurs the gap's zeros into its surroundings, and its mask with them.
            values = torch.where(masks < 0.5, values / (1 - masks), torch.nan)
        values = values.double() if float64 or self.spec.needs_float64 else values
        return values + values.new_tensor(self._origin)

    def coefficients(self, sources: Tensor) -> Tensor:
        """The standardised field's ``(harmonics, n, width)`` in float64, band-limited even if
        the model samples points."""
        if self.settings.sampling == "point":
            sources = self._fitted(
                sources.to(self.dtype), self.grid if self.settings.map == "grid" else None
            )
        values = sources.transpose(0, 1).to(torch.float64, copy=True).contiguous()
        values[0] -= self._shift * math.sqrt(4 * math.pi)
        return values / self._std

    def unturned(self, sources: Tensor) -> Tensor:
        """`sample` with no rotations and in one piece, as a traced graph needs it."""
        return (self._on_grid(sources, None, self._scalars) - self._shift) / self._std

    def random_rotations(self, count: int, seed: turning.Seed) -> np.ndarray:
        """Uniform over all rotations, or over turns about the pole for data that has an up."""
        polar = self.spec.rotations == "polar"
        return (turning.polar_rotations if polar else turning.random_rotations)(count, seed)

    def kept_variance(self, inputs: Any, grid: Grid | None = None) -> list[float | None]:
        """The share of each channel's variance within the band; None if points are sampled."""
        if self.settings.sampling == "point":
            return [None] * self.spec.channels
        given = located(self.spec, self.grid, inputs, grid)
        points = given.grid or gauss_legendre(4 * self.settings.band_limit + 61)
        back = ToValues(points, self.settings.band_limit, self.spec.vectors).to(self.dtype)
        sums = sum(self._squares(values, given, points, back) for values in given.chunks())
        lost, weight, total, squares = np.asarray(sums)
        variance = squares - total**2 / weight.clip(min=1e-300)
        return [
            float(max(0, 1 - a / b)) if b > 0 else 1.0 for a, b in zip(lost, variance, strict=True)
        ]

    def _squares(
        self, chunk: np.ndarray, given: Located, grid: Grid, back: nn.Module
    ) -> np.ndarray:
        """For each channel, the integrals of the residual's square, and of 1, f and f²."""
        sums = np.zeros((4, self.spec.channels))
        for part in slices(len(chunk), len(grid) * self.spec.width):
            values = _tensor(chunk[part])
            fitted = back(self.encode_values(values, given.grid).transpose(0, 1).contiguous())
            whole = self._centred(values)
            if given.grid is None:
                whole = bilinear_samples(
                    whole, whole.new_tensor(grid.points.T[:, None]), self.settings
                )
            for points in slices(len(grid), len(values) * self.spec.width):
                f, masks = whole[:, points].double().tensor_split([self.spec.channels], dim=-1)
                areas = f.new_tensor(grid.weights[points])[:, None] * (
                    1 - masks if self.spec.masked else torch.ones_like(f)
                )
                residual = f - fitted[points].transpose(0, 1)[..., : self.spec.channels]
                terms = residual**2, 1, f, f**2
                sums += np.stack([(areas * term).sum(dim=(0, 1)) for term in terms])
        return sums

    def _centred(self, values: Tensor) -> Tensor:
        if self.spec.origin.any():
            values = values.to(torch.float64, copy=True).sub_(torch.tensor(self.spec.origin))
        centred = values.to(self.dtype)
        return (
            with_masks(centred, centred.isnan(), self.spec.vectors) if self.spec.masked else centred
        )

    def _in_chunks(self, sources: Tensor, rotations: Rotations, back: nn.Module) -> Tensor:
        matrices = None if rotations is None else turning.as_rotations(rotations, len(sources))
        fields = self._like.new_empty(len(sources), len(self.grid), self.spec.width)
        for part in (
            slices(len(sources), 4 * len(self.grid) * self.spec.width) if len(sources) else ()
        ):
            turned = None if matrices is None else matrices[part]
            fields[part] = self._on_grid(sources[part].to(self.dtype), turned, back)
        return fields

    def _on_grid(self, sources: Tensor, rotations: np.ndarray | None, back: nn.Module) -> Tensor:
        if self.settings.sampling == "point":
            return self._sample_points(sources, rotations)
        coefficients = sources.transpose(0, 1).contiguous()
        if rotations is not None:
            coefficients = turning.rotate_coefficients(coefficients, rotations)
            if self.spec.vectors:
                # A reflection reverses curl.
                handedness = coefficients.new_tensor(np.sign(np.linalg.det(rotations)))
                coefficients[..., [curl for _, curl in self.spec.vectors]] *= handedness[:, None]
        return back(coefficients).transpose(0, 1)

    def _sample_points(self, images: Tensor, rotations: np.ndarray | None) -> Tensor:
        if self.settings.map == "grid":
            return (
                images if rotations is None else turned_to_nearest(images, self.grid, rotations, [])
            )
        directions = self._points[:, None]
        if rotations is not None:
            # The transpose of a rotation is its inverse.
            directions = images.new_tensor(rotations.transpose(2, 0, 1)).contiguous() @ self._points
        signals = bilinear_samples(images, directions, self.settings)
        return _quantised(signals) if self.settings.quantise else signals

    @cached_property
    def _points(self) -> Tensor:
        return self._like.new_tensor(self.grid.points.T).contiguous()

    @cached_property
    def _scalars(self) -> nn.Module:
        return self._synthesis([])

    @cached_property
    def _components(self) -> nn.Module:
        return self._synthesis(self.spec.vectors) if self.spec.vectors else self._scalars

    def _synthesis(self, vectors: list[list[int]]) -> nn.Module:
        if self.settings.sampling == "point":
            return nn.Identity()
        return ToValues(self.grid, self.settings.band_limit, vectors).to(self._like)


def _tensor(values: np.ndarray) -> Tensor:
    """A tensor cannot share an array that is read-only, or that runs backwards."""
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))


def _quantised(signals: Tensor) -> Tensor:
    """Each signal stretched to 0 … 255, truncated to whole numbers, and divided by 255."""
    rows = signals.flatten(1)
    low, high = rows.amin(dim=1, keepdim=True), rows.amax(dim=1, keepdim=True)
    stretched = (rows - low).div_(torch.where(high > low, high - low, 1))
    return stretched.mul_(255).floor_().div_(255).view(signals.shape)
