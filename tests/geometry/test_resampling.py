from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from spherical import SphericalError
from spherical.geometry import gaps
from spherical.geometry.harmonics import harmonics
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon, panorama
from spherical.geometry.points import points
from spherical.geometry.quadrature import gauss
from spherical.geometry.recomputed import Fixed
from spherical.geometry.resampling import resample
from spherical.geometry.rotations import random_rotations
from spherical.geometry.sampling import driscoll_healy

LATITUDES, LONGITUDES = np.linspace(90, -90, 19), np.arange(0, 360, 10)
POLES = latlon(LATITUDES, LONGITUDES)
CLOUD = points(random_rotations(400, 0)[:, 0])
PAIRS = [*pairwise([POLES, healpix(4, "nested"), CLOUD, panorama(10), icosphere(2), POLES])]


def smooth(grid):
    return harmonics(grid.points, 5) @ np.random.default_rng(0).standard_normal(36)


def wind(grid):
    """North, a scalar and east, of a flow that crosses both poles."""
    flow = np.cross([1, 2, 0.5], grid.points) * (2 + grid.points[:, :1])
    south, east = np.einsum("px,apx->ap", flow, grid.tangent_axes)
    return np.stack([-south, smooth(grid), east], axis=-1)[None]


@pytest.mark.parametrize(("source", "target"), PAIRS, ids=str)
def test_smooth_scalars_and_vectors_arrive_in_their_own_precision(source, target):
    for dtype, tolerance in (np.float64, 1e-11), (np.float32, 2e-5):
        values = wind(source).astype(dtype)
        result = resample(values, source, target, vectors=[(2, 0)])
        assert result.dtype == dtype
        assert np.array_equal(values, wind(source).astype(dtype))
        np.testing.assert_allclose(result, wind(target), atol=tolerance)


@pytest.mark.parametrize(
    ("source", "target"), [(healpix(8), panorama(8)), (icosphere(3), icosphere(2))]
)
def test_detail_that_the_target_cannot_hold_does_not_alias(source, target):
    fine = harmonics(source.points, 15)[:, -20]
    np.testing.assert_allclose(resample(smooth(source) + fine, source, target), smooth(target))


def test_detail_past_the_fitted_band_survives_the_way_up():
    noise = np.random.default_rng(0).standard_normal(162)
    np.testing.assert_allclose(resample(noise, icosphere(2), icosphere(3))[:162], noise)


def test_a_reordering_is_exact():
    values = np.random.default_rng(0).standard_normal((2, 19, 36, 2)).astype("f4")
    values[0, 3, 4] = np.nan
    flipped = latlon(LATITUDES[::-1], np.arange(-180, 181, 10))
    expected = values[:, ::-1, np.arange(-18, 19)].reshape(2, -1, 2)
    result = resample(values.reshape(2, -1, 2), POLES, flipped, vectors=[(0, 1)])
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(resample(result, flipped, POLES), values.reshape(2, -1, 2))
    ring, nested = healpix(4), healpix(4, "nested")
    order = resample(np.arange(192), ring, nested).astype(int)
    assert sorted(order) == [*range(192)]
    np.testing.assert_allclose(ring.points[order], nested.points, atol=1e-14)


@pytest.mark.parametrize(("target", "error"), [(healpix(4), 0.035), (healpix(12), 0.005)])
def test_missing_values_stay_missing_and_do_not_spread(target, error):
    source = panorama(32)
    values = np.stack([smooth(source)] * 3) + 1000
    values[0, source.points[:, 0] > 0.5] = values[2] = np.nan
    holed, whole, empty = resample(values, source, target) - 1000
    assert np.isnan(holed[target.points[:, 0] > 0.57]).all() and np.isnan(empty).all()
    assert np.isfinite(holed[target.points[:, 0] < 0.43]).all()
    assert abs(holed - smooth(target))[target.points[:, 0] < 0.43].std() < error
    np.testing.assert_allclose(whole, smooth(target), atol=1e-10)
    masked = np.ma.masked_array(np.nan_to_num(values[0], nan=1e30), np.isnan(values[0]))
    np.testing.assert_allclose(resample(masked, source, target) - 1000, holed, atol=1e-8)


UNEVEN = latlon([80, 61, 30, 25, 0, -10, -45, -50, -75], [350, 20, 70, 100, 170, 200, 260, 300])


@pytest.mark.parametrize(
    "grid",
    [*(healpix(n) for n in (1, 2, 7)), healpix(16, "nested"), POLES, UNEVEN, gauss(1), gauss(5),
     latlon(np.linspace(-90, 90, 61), [-180, -60, 60, 180]), driscoll_healy(4), CLOUD],
    ids=str,
)  # fmt: skip
def test_the_nearest_point_is_that_of_a_search_through_all(grid):
    directions = np.concatenate([random_rotations(6000, 1), [np.eye(3), -np.eye(3)]])
    found = (grid.points[grid.nearest(directions)] * directions).sum(axis=-1)
    tree = KDTree(grid.points)
    best = (grid.points[tree.query(directions)[1]] * directions).sum(axis=-1)
    np.testing.assert_allclose(found, best, rtol=0, atol=1e-11)


def test_labels_keep_their_values_and_type():
    labels = np.arange(400, dtype=np.int16)
    result = resample(labels, CLOUD, healpix(4), method="nearest")
    assert result.dtype == np.int16
    assert np.array_equal(result, (healpix(4).points @ CLOUD.points.T).argmax(axis=1))


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (np.zeros((400, 3)), {}, "must have shape"),
        (np.zeros(400), {"method": "cubic"}, "smooth or nearest"),
        (np.zeros((1, 400, 2)), {"vectors": [(0, 2)]}, "pairs"),
        (np.zeros((1, 400, 2)), {"vectors": (0, 1)}, "pairs"),
        (np.full(400, "a"), {}, "real numbers"),
    ],
)
def test_what_cannot_be_resampled_is_named(values, options, cause):
    with pytest.raises(SphericalError, match=cause):
        resample(values, CLOUD, POLES, **options)


@pytest.mark.parametrize("source", [panorama(64), healpix(32), healpix(24)], ids=str)
def test_a_very_fine_grids_gaps_are_filled_by_blocks(source, monkeypatch):
    monkeypatch.setattr(gaps, "FINE_POINTS", 4000)
    monkeypatch.setattr(gaps, "BLOCK_NSIDES", (16, 16))
    x, y, z = source.points.T
    columns = 1000 + np.stack([z, x * y, x, x], axis=1)
    expected, missing = columns.copy(), np.zeros(columns.shape, bool)
    missing[abs(z) < 0.2, 0] = missing[::7, 1] = missing[:, 3] = True
    columns[missing], expected[:, 3] = np.nan, 0
    gaps.fill_gaps(columns, missing, source, 8)
    np.testing.assert_array_equal(columns[~missing], expected[~missing])
    # The nearest known value would be off by 0.2.
    np.testing.assert_allclose(columns, expected, rtol=0, atol=0.06)


def test_float64_values_build_no_float32_tables(monkeypatch):
    built, keep = set(), Fixed.keep
    monkeypatch.setattr(
        Fixed, "keep", lambda *given: (built.add(given[0].place.dtype), keep(*given))
    )
    resample(np.zeros(2 * 53**2), panorama(53), panorama(51))
    assert built == {torch.float64}
