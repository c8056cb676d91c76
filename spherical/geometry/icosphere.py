"""The subdivided icosahedron."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np

from spherical.geometry.grid import Grid
from spherical.limits import MAX_RANK, require_range

GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Icosphere(Grid):
    """A grid with triangles ``(faces, 3)``, anticlockwise seen from outside."""

    faces: np.ndarray
    rank: int

    @property
    def spec(self) -> dict[str, Any]:
        return {"kind": "icosphere", "rank": int(self.rank)}

    def ring(self, steps: int) -> np.ndarray:
        """Sorted pairs ``(i, j)`` at most ``steps`` edges apart, ``(i, i)`` included."""
        from scipy import sparse

        start, end = _directed_edges(self.faces).T
        adjacency = sparse.csr_array((np.ones(len(start), bool), (start, end)))
        reach = sparse.eye_array(len(self), dtype=bool, format="csr")
        for _ in range(steps):
            reach = reach + reach @ adjacency
        return np.stack(reach.sorted_indices().nonzero(), axis=-1).astype(np.int64)


@cache
def icosphere(rank: int) -> Icosphere:
    """The icosahedron with each edge halved ``rank`` times: ``10·4^rank + 2`` vertices.

    >>> len(icosphere(2))
    162
    """
    require_range("rank", rank, 0, MAX_RANK)
    points, faces = _icosahedron()
    for _ in range(rank):
        points, faces = _subdivide(points, faces)
    return Icosphere(f"rank-{rank} icosphere", points, _vertex_areas(points, faces), faces, rank)


def _icosahedron() -> tuple[np.ndarray, np.ndarray]:
    # On the axes, so that the mesh is closed under the eight sign flips.
    corners = [(0, y, z * GOLDEN_RATIO) for y, z in product((1, -1), repeat=2)]
    points = np.concatenate([np.roll(corners, shift, axis=1) for shift in range(3)])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    adjacent = points @ points.T > 0
    faces = np.array(
        [face for face in combinations(range(12), 3) if adjacent[np.ix_(face, face)].all()]
    )
    clockwise = np.linalg.det(points[faces]) < 0
    faces[clockwise] = faces[clockwise, ::-1]
    return points, faces


def _directed_edges(faces: np.ndarray) -> np.ndarray:
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2)


def _subdivide(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges, edge_of_side = np.unique(np.sort(_directed_edges(faces)), axis=0, return_inverse=True)
    midpoints = points[edges].sum(axis=1)
    midpoints /= np.linalg.norm(midpoints, axis=1, keepdims=True)
    a, b, c = faces.T
    ab, bc, ca = (edge_of_side.reshape(-1, 3) + len(points)).T
    children = np.array([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]])
    return np.concatenate([points, midpoints]), children.transpose(2, 0, 1).reshape(-1, 3)


def _vertex_areas(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Give each corner a third of its triangle's solid angle."""
    corners = points[faces]
    cosines = (corners * np.roll(corners, 1, axis=1)).sum(axis=(1, 2))
    solid_angles = 2 * np.arctan2(np.linalg.det(corners), 1 + cosines)
    return np.bincount(faces.ravel(), np.repeat(solid_angles / 3, 3))
