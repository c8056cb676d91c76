"""Finding the pairs of a grid's points that lie within a radius of each other."""

import numpy as np

from spherical.geometry.grid import Grid, RowGrid, search_tree
from spherical.limits import MAX_TABLE_BYTES, require_bytes

# A layer gives every point as many slots as the largest neighbourhood has points.
BYTES_A_SLOT = 100
CHUNK_PAIRS = 2**18


def require_slots(what: str, grid: Grid, slots: float) -> None:
    require_bytes(f"{what} on the {grid}", BYTES_A_SLOT * len(grid) * slots, MAX_TABLE_BYTES)


def cosines(grid: Grid, pairs: np.ndarray) -> np.ndarray:
    chunks = np.array_split(pairs, len(pairs) // CHUNK_PAIRS + 1)
    parts = [np.einsum("px,px->p", *grid.points[chunk.T]) for chunk in chunks]
    return np.concatenate(parts).clip(-1, 1)


def pairs_within(grid: Grid, radius: float, thinned: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sorted pairs ``(i, j)``, and the area that j stands for in each."""
    what = f"neighbourhoods of {np.degrees(radius):.3g}°"
    if thinned and isinstance(grid, RowGrid) and grid.highest_order is not None:
        return _thinned_pairs(grid, radius, what)
    from scipy.spatial import KDTree

    # The mean first, since even counting too many would be slow.
    require_slots(what, grid, len(grid) * np.sin(radius / 2) ** 2)
    tree, chord = search_tree(grid), 2 * np.sin(radius / 2)
    counts = tree.query_ball_point(grid.points, chord, return_length=True)
    require_slots(what, grid, counts.max())
    keys = []
    for centres in np.array_split(
        np.arange(len(grid)), min(counts.sum() // CHUNK_PAIRS + 1, len(grid))
    ):
        near = KDTree(grid.points[centres]).sparse_distance_matrix(
            tree, chord, output_type="ndarray"
        )
        keys.append(np.sort(centres[near["i"]] * len(grid) + near["j"]))
    pairs = _unpacked(keys, len(grid))
    return pairs, grid.weights[pairs[:, 1]]


def _thinned_pairs(grid: RowGrid, radius: float, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Steps along a ring are about as long as on the equator, and start at the centre's column."""
    rows = np.arange(len(grid)).reshape(len(grid.colatitudes), -1)
    counted = np.flatnonzero(grid.weights[rows].any(axis=0))
    count, turned = len(counted), grid.columns - grid.columns[0]
    column = np.round(turned * count / (2 * np.pi)).astype(int) % count
    eastwards = rows[:, counted[np.argsort(column[counted])]]
    sines, heights = np.sin(grid.colatitudes), np.cos(grid.colatitudes)
    steps = []
    for ring, stride in enumerate(np.round(1 / sines.clip(4 / max(count, 4))).astype(int)):
        most = count // 2 // stride
        offsets = np.unique(np.arange(-most, most + 1) * stride % count)
        gaps = np.diff(offsets, append=count)
        areas = grid.weights[eastwards[ring, 0]] * (gaps + np.roll(gaps, 1)) / 2
        steps.append(np.stack([np.full(len(offsets), ring), offsets, areas]))
    # A ring's neighbourhoods are all one stencil of rings, offsets and areas, turned.
    stencils = []
    for ring, colatitude in enumerate(grid.colatitudes):
        stencil = np.hstack(
            [steps[i] for i in np.flatnonzero(abs(grid.colatitudes - colatitude) <= radius)]
        )
        others, across = stencil[0].astype(int), np.cos(stencil[1] * 2 * np.pi / count)
        cosine = heights[ring] * heights[others] + sines[ring] * sines[others] * across
        stencils.append(stencil[:, cosine >= np.cos(radius) - 1e-14])
        require_slots(what, grid, stencils[-1].shape[1])
    keys, shares = [], []
    for centres, (others, offsets, areas) in zip(rows, stencils, strict=True):
        near = eastwards[others.astype(int), (column[:, None] + offsets.astype(int)) % count]
        order = near.argsort(axis=1)
        keys.append((centres[:, None] * len(grid) + np.take_along_axis(near, order, 1)).ravel())
        shares.append(areas[order].ravel())
    return _unpacked(keys, len(grid)), np.concatenate(shares)


def _unpacked(keys: list[np.ndarray], count: int) -> np.ndarray:
    pairs = np.empty((sum(map(len, keys)), 2), np.int64)
    np.divmod(np.concatenate(keys), count, out=(pairs[:, 0], pairs[:, 1]))
    return pairs
