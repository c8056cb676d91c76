"""Each channel's range, mean and spread, gathered a chunk at a time."""

import numpy as np

from spherical.data.values import slices


class Moments:
    """Sums about a first value of each channel, so that a large offset costs no digits."""

    def __init__(self, channels: int) -> None:
        self.low, self.high = np.full(channels, np.inf), np.full(channels, -np.inf)
        self.pivot, self.sums = np.full(channels, np.nan), np.zeros((3, channels))

    def add(self, values: np.ndarray, areas: np.ndarray | None) -> None:
        planes = np.moveaxis(values, -1, 0).reshape(len(self.low), len(values), -1)
        weights = np.ones(planes.shape[2]) if areas is None else areas
        # One example may be many chunks' worth.
        for part in slices(len(weights), 1):
            self._add(planes[..., part], weights[part])

    def _add(self, planes: np.ndarray, weights: np.ndarray) -> None:
        for channel, plane in enumerate(planes):
            low, high = np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)
            if np.isnan(low):
                continue
            if np.isnan(self.pivot[channel]):
                self.pivot[channel] = np.nanmean(plane, dtype=np.float64)
            self.low[channel] = min(self.low[channel], low)
            self.high[channel] = max(self.high[channel], high)
            centred, missing = plane - self.pivot[channel], np.isnan(plane)
            centred[missing] = 0
            sums = (
                len(plane) - missing.sum(axis=0),
                centred.sum(axis=0),
                np.einsum("np,np->p", centred, centred),
            )
            self.sums[:, channel] += [(term * weights).sum() for term in sums]

    @property
    def mean(self) -> np.ndarray:
        return self.pivot + self.sums[1] / self.sums[0]

    @property
    def std(self) -> np.ndarray:
        return np.sqrt((self.sums[2] / self.sums[0] - (self.sums[1] / self.sums[0]) ** 2).clip(0))

    def scales(self, vectors: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread to standardise by."""
        mean, std = self.mean, self.std
        for pair in vectors:
            # No constant vector field exists on a sphere, and both components have one unit.
            std[pair], mean[pair] = np.sqrt(np.mean(std[pair] ** 2 + mean[pair] ** 2)), 0
        return mean, std
