import json
import re

import astropy_healpix
import numpy as np
import pytest
from scipy import stats
from scipy.spatial import KDTree, SphericalVoronoi

from spherical import SphericalError
from spherical.geometry.grids import grid_from_spec
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon, panorama
from spherical.geometry.points import points
from spherical.geometry.quadrature import gauss, quadrature
from spherical.geometry.rotations import polar_rotations, random_rotations
from spherical.geometry.sampling import driscoll_healy
from tests.conftest import ROOT

CLOUD = random_rotations(60, 0)[:, 0]
GAUSSIAN = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(64)[0]))[::-1]
ROUND = np.arange(128) * 360 / 128


@pytest.mark.parametrize(
    ("nside", "order"), [(n, order) for n in (1, 2, 16) for order in ("ring", "nested")]
)
def test_healpix_matches_astropy(nside, order):
    expected = astropy_healpix.healpix_to_xyz(np.arange(12 * nside**2), nside, order=order)
    np.testing.assert_allclose(healpix(nside, order).points.T, expected, atol=1e-14)


def test_latlon_runs_row_by_row_in_the_given_order():
    grid = latlon([60, 0, -60], [180, 270, 0, 90])
    np.testing.assert_allclose(grid.points[4:8, :2], [[-1, 0], [0, -1], [1, 0], [0, 1]], atol=1e-15)
    np.testing.assert_allclose(grid.points[::4, 2], [0.75**0.5, 0, -(0.75**0.5)], atol=1e-15)


@pytest.mark.parametrize(
    "rounded", [np.float32, *(lambda x, n=n: x.round(n).astype("f4") for n in (1, 2, 3))]
)
def test_rounded_coordinates_get_their_exact_values_back(rounded):
    grid = latlon(rounded(GAUSSIAN), rounded(ROUND))
    np.testing.assert_allclose(grid.points, gauss(64).points, atol=1e-13)
    np.testing.assert_allclose(grid.weights, gauss(64).weights, rtol=1e-10)
    thirds = latlon(rounded(np.linspace(90, -90, 55)), rounded(np.arange(108) * 10 / 3 - 180))
    np.testing.assert_allclose(np.diff(thirds.spec["latitudes"]), -10 / 3, atol=1e-12)
    np.testing.assert_allclose(np.diff(thirds.spec["longitudes"]), 10 / 3, atol=1e-12)


def test_coordinates_that_are_only_near_gaussian_stay_as_they_are():
    assert latlon([-59.4, -19.8, 19.8, 59.4], ROUND).spec["latitudes"][0] == -59.4


@pytest.mark.parametrize(
    ("latitudes", "longitudes", "tolerance"),
    [
        (np.linspace(-90, 90, 19), np.arange(0, 361, 10), 1e-13),
        (np.arange(85, -90, -10), (np.arange(36) * -10 + 123) % 360, 1e-13),
        (np.arange(90, -90, -5), np.arange(-180, 180, 10), 1e-2),
        (88 * np.sin(np.linspace(-1.5, 1.5, 40)), np.r_[0:180:5, 180:360:10], 1e-2),
    ],
)
def test_latlon_weights_integrate(latitudes, longitudes, tolerance):
    grid = latlon(latitudes, longitudes)
    assert grid.weights.sum() == pytest.approx(4 * np.pi, rel=1e-13)
    integral = grid.weights @ (grid.points @ [0.36, 0.48, 0.8]) ** 6
    assert integral == pytest.approx(4 * np.pi / 7, rel=tolerance)


def test_a_repeated_column_counts_once():
    weights = latlon([-45, 45], [0, 90, 180, 270, 360]).weights.reshape(2, 5)
    np.testing.assert_allclose(weights, [[np.pi / 2] * 4 + [0]] * 2)


def test_a_panorama_has_north_at_the_top_and_starts_at_x():
    x, y, z = panorama(90).points.reshape(90, 180, 3).transpose(2, 0, 1)
    assert z[0, 0] > 0.999 and x[45, 0] > 0.999 and y[45, 45] > 0.999


def test_point_weights_are_the_areas_nearest_to_each():
    nearest = KDTree(CLOUD).query(healpix(64).points)[1]
    areas = np.bincount(nearest, healpix(64).weights)
    np.testing.assert_allclose(points(6371 * CLOUD).weights, areas, atol=4e-3)


@pytest.mark.parametrize(
    "grid",
    [
        icosphere(1),
        healpix(2, "nested"),
        gauss(3),
        driscoll_healy(2),
        latlon(GAUSSIAN.round(2), (ROUND + 0.1234).astype("f4")),
        latlon([-70, -11, 30, 80], [0, 100, 170, 280]),
        points(100 * CLOUD.astype("f4")),
        points(CLOUD),
    ],
    ids=str,
)
def test_a_spec_rebuilds_the_same_grid(grid):
    assert grid_from_spec(json.loads(json.dumps(grid.spec))) is grid


def test_a_grid_with_weights_of_its_own_keeps_them():
    rebuilt = grid_from_spec(quadrature(17).spec)
    assert rebuilt.matches(quadrature(17))
    assert np.array_equal(rebuilt.weights, quadrature(17).weights)


def test_a_surface_in_float32_has_a_compact_spec():
    assert len(json.dumps(points(100 * icosphere(3).points.astype("f4")).spec)) < 17 * 642


def test_matching_needs_the_same_order():
    assert points(100 * icosphere(1).points.astype("f4")).matches(icosphere(1))
    assert not healpix(2).matches(healpix(2, "nested"))
    assert not healpix(2).matches(healpix(1))


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (healpix, (3, "nested"), "power of 2"),
        (healpix, (4, "spiral"), "ring or nested"),
        (healpix, (2**20,), "nside"),
        (latlon, (range(30, 70), range(360)), "regional.*latitudes"),
        (latlon, (range(-90, 91), range(-20, 40)), "regional.*gap of 301° east of 39°"),
        (latlon, (np.radians(GAUSSIAN), np.radians(ROUND)), "degrees"),
        (latlon, (ROUND, GAUSSIAN), "±90"),
        (latlon, ([-60, 0, 0, 60], ROUND), "twice"),
        (latlon, (np.zeros((4, 8)), ROUND), "curvilinear"),
        (latlon, ([-45, np.nan], ROUND), "missing"),
        (points, (np.vstack([CLOUD, 1.01 * CLOUD[7]]),), "7 and 60 are duplicates"),
        (points, (CLOUD * [1, 2, 1],), "not lie on a sphere"),
        (points, (CLOUD + 1,), "not lie on a sphere"),
        (points, (0 * CLOUD,), "not lie on a sphere"),
        (points, (abs(CLOUD),), "hemisphere"),
        (points, (gauss(3).points[:6],), "one circle"),
        (points, (CLOUD.T,), "shape"),
        (grid_from_spec, ({"kind": "cube"},), "one of icosphere"),
        (grid_from_spec, ({"kind": "healpix", "nside": 4},), "takes nside and order"),
        (grid_from_spec, ({"kind": "gauss", "rings": [4]},), "rings must be"),
        (grid_from_spec, ({"kind": "icosphere", "rank": True},), "whole number"),
        (grid_from_spec, ({"kind": "points", "xyz": "<f4:!"},), "kind points"),
    ],
)
def test_what_is_no_grid_is_named(make, arguments, cause):
    with pytest.raises(SphericalError, match=cause):
        make(*arguments)


def test_polar_rotations_keep_the_pole_and_are_uniform():
    matrices = polar_rotations(2000, seed=0)
    np.testing.assert_allclose(matrices[:, :, 2], [[0, 0, 1]] * 2000, atol=1e-15)
    angles = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
    assert stats.kstest(angles, stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def test_the_manuals_examples_run():
    page = (ROOT / "docs/grids.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["picture"].shape == (64, 128) and names["zones"].dtype == bool


CROWDED = np.concatenate([CLOUD[:9], [1, 0, 0] + 1e-3 * CLOUD[9:]])


# Uneven cells; cells that meet four or more at a corner; and tiny cells beside huge ones.
@pytest.mark.parametrize("xyz", [CLOUD, panorama(6).points, healpix(3).points, CROWDED])
def test_a_points_weight_is_the_area_of_its_voronoi_cell(xyz):
    grid = points(xyz)
    expected = SphericalVoronoi(grid.points).calculate_areas()
    np.testing.assert_allclose(grid.weights, expected, rtol=1e-6)
