"""Any set of points on a sphere, such as the vertices of a brain's surface."""

import numpy as np
from numpy.typing import ArrayLike

from spherical.errors import SphericalError
from spherical.geometry.grid import Grid, interned, packed, unpacked
from spherical.limits import MAX_SCATTERED_POINTS, require_range

# Distances from the origin may differ from their median by this share.
ROUNDNESS = 0.05
# Directions that are closer than this many radians are the same.
SAME = 1e-6


def points(xyz: ArrayLike) -> Grid:
    """The grid of these ``(n, 3)`` points, on a sphere of any radius about the origin.

    Each point's weight is the area of its Voronoi cell.

    >>> points(100 * np.concatenate([np.eye(3), -np.eye(3)])).weights.round(3).tolist()
    [2.094, 2.094, 2.094, 2.094, 2.094, 2.094]
    """
    try:
        array = np.asarray(xyz, float)
    except (TypeError, ValueError) as error:
        raise SphericalError(f"points must be numbers of shape (n, 3): {error}") from error
    if array.ndim != 2 or array.shape[1] != 3:
        raise SphericalError(f"points must have shape (n, 3), not {array.shape}")
    return _points(packed(array), None)


def stored_points(xyz: str | list[list[float]], weights: str | None = None) -> Grid:
    """From a spec, in which the points are `packed`, or listed by hand."""
    return _points(xyz, weights) if isinstance(xyz, str) else points(xyz)


@interned
def _points(xyz: str, weights: str | None) -> Grid:
    directions = _directions(unpacked(xyz).reshape(-1, 3))
    areas = _voronoi_areas(directions) if weights is None else unpacked(weights)
    if len(areas) != len(directions) or not (areas >= 0).all():
        raise SphericalError("each point needs one weight, which is not negative")
    recipe = {"kind": "points", "xyz": xyz} | ({"weights": weights} if weights else {})
    return Grid("point set", directions, areas, recipe=recipe)


def _directions(xyz: np.ndarray) -> np.ndarray:
    require_range("the number of points", len(xyz), 4, MAX_SCATTERED_POINTS)
    radii = np.linalg.norm(xyz, axis=1)
    if not np.isfinite(radii).all():
        raise SphericalError(f"point {np.isfinite(radii).argmin()} is missing or infinite")
    if abs(radii - np.median(radii)).max() >= ROUNDNESS * np.median(radii):
        raise SphericalError(
            "the points do not lie on a sphere about the origin: their distances from it run from "
            f"{radii.min():.4g} to {radii.max():.4g}. For a brain, give the spherical surface"
        )
    return xyz / radii[:, None]


def _voronoi_areas(directions: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull, KDTree

    tree = KDTree(directions, balanced_tree=False)
    distances, nearest = tree.query(directions, k=2, distance_upper_bound=2 * SAME)
    if len(repeated := np.flatnonzero(distances[:, 1] <= SAME)):
        first, second = sorted(nearest[repeated[0]])
        raise SphericalError(
            f"points {first} and {second} are duplicates, and {len(repeated)} points in all share "
            "their place with another; give each place once"
        )
    if np.linalg.matrix_rank(directions - directions[0], tol=SAME) < 3:
        raise SphericalError("the points lie on one circle, and do not cover the sphere")
    # The hull's faces are the Delaunay triangles. Their normals are the cells' corners, which are
    # the places furthest from any point.
    hull = ConvexHull(directions)
    if hull.equations[:, 3].max() > -SAME:
        raise SphericalError(
            "the points lie within one hemisphere. Give points that cover the sphere, "
            "with missing values outside the region"
        )
    return _cell_areas(directions, hull.simplices, hull.equations[:, :3])


def _cell_areas(directions: np.ndarray, triangles: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The ends of each side share the signed area between it and its triangle's circumcentre.

    SciPy's `SphericalVoronoi` gives the same, but walks through the cells one by one.
    """
    a, b, c = directions[triangles.T]
    sense = np.sign(np.vecdot(np.cross(b - a, c - a), centres))
    areas = np.zeros(len(directions))
    for ends in triangles[:, :2], triangles[:, 1:], triangles[:, [2, 0]]:
        start, end = directions[ends.T]
        volumes = sense * np.vecdot(np.cross(start - centres, end - centres), centres)
        halves = np.arctan2(volumes, 1 + np.vecdot(start, end) + np.vecdot(start + end, centres))
        areas += np.bincount(ends.ravel(), halves.repeat(2), len(directions))
    return areas
