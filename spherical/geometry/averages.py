"""Moving values to another grid by averaging those nearby."""

from collections.abc import Callable
from math import ceil

import numpy as np

from spherical.geometry.condensed import condenses
from spherical.geometry.grid import Grid, pieces, search_tree
from spherical.geometry.healpix import healpix
from spherical.limits import MAX_TABLE_BYTES, require_bytes

# An average takes this many points, counted on the coarser grid.
NEIGHBOURS = 6
CHUNK_PAIRS = 2**18


def local_average(source: Grid, target: Grid) -> Callable[[np.ndarray], np.ndarray]:
    """For ``(points, columns)``: by area on the way down, and by Shepard's rule on the way up."""
    from scipy.sparse import csr_array

    ratio = len(source) / len(target)
    if condenses(source) and ratio >= 4 and source.nside.bit_count() == 1:
        # Nested pixels lie in blocks, whose means spare us a search among all of them.
        blocks = healpix(source.nside >> (int(ratio).bit_length() - 1) // 2, "nested")
        order = slice(None) if source.nested else source.ring_numbers
        onwards = local_average(blocks, target)
        return lambda values: onwards(
            values[order].reshape(len(blocks), -1, values.shape[1]).mean(axis=1)
        )

    count = min(ceil(NEIGHBOURS * max(ratio, 1)), len(source))
    shape = len(target), count
    require_bytes(
        f"averaging from the {source} to the {target}", 12 * len(target) * count, MAX_TABLE_BYTES
    )
    index, shares = np.empty(shape, np.int32), np.empty(shape)
    for rows in pieces(len(target), CHUNK_PAIRS // count + 1):
        distances, index[rows] = search_tree(source).query(target.at(rows), k=count)
        squares = distances**2 + 1e-30
        weights = (1 - squares / (1.1 * squares[:, -1:])) ** 2
        weights *= source.weights[index[rows]] + 1e-30 if ratio > 1 else 1 / squares
        shares[rows] = weights / weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(target) + 1, dtype=np.int32) * count
    return csr_array((shares.ravel(), index.ravel(), starts), (len(target), len(source))).dot
