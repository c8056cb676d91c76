import numpy as np
import pytest
import torch

from spherical import SphericalError, make_model
from spherical.geometry.harmonics import harmonics
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon, panorama
from spherical.geometry.neighbourhoods import (
    radius_neighbourhood,
    radius_of_rings,
    ring_neighbourhood,
)
from spherical.geometry.points import points
from spherical.geometry.rotations import random_rotations
from spherical.geometry.sampling import driscoll_healy

POLES = latlon(np.linspace(-90, 90, 37), np.arange(180, -181, -5))
CLOUD = points(icosphere(3).points @ random_rotations(1, 0)[0])


@pytest.mark.parametrize("taper", [True, False])
@pytest.mark.parametrize("grid", [healpix(4, "nested"), CLOUD], ids=str)
def test_a_cap_holds_the_points_within_its_radius(grid, taper):
    angles = np.arccos((grid.points @ grid.points.T).clip(-1, 1))
    expected = grid.weights * (angles < 0.5) * (np.cos(np.pi * angles) ** 2 if taper else 1)
    found = radius_neighbourhood(grid, 0.5, taper)
    assert np.array_equal(found.pairs, np.argwhere(expected))
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.weights, expected[expected > 0], atol=1e-12)


@pytest.mark.parametrize("grid", [POLES, panorama(36), driscoll_healy(24), healpix(12)], ids=str)
def test_a_cap_averages_as_on_the_sphere_even_where_rows_are_thinned(grid):
    found = radius_neighbourhood(grid, 0.4)
    centre, neighbour = found.pairs.T
    assert np.array_equal(found.pairs, np.unique(found.pairs, axis=0))
    for axis in grid.points.T:
        means = np.bincount(centre, found.weights * axis[neighbour])
        np.testing.assert_allclose(means, found.cosine_mean * axis, atol=4e-3)
    assert abs(np.bincount(centre, found.weights * found.closeness)).max() < 1e-9
    assert abs(np.bincount(centre, found.weights * found.closeness**2) - 1).max() < 0.1


@pytest.mark.parametrize("grid", [POLES, panorama(64), healpix(8), CLOUD], ids=str)
def test_default_caps_are_about_as_large_as_two_rings_everywhere(grid):
    counts = np.bincount(radius_neighbourhood(grid, radius_of_rings(grid, 2)).pairs[:, 0])
    assert counts.min() >= 7 and counts.max() <= 26


def test_caps_that_are_empty_or_too_large_are_refused():
    with pytest.raises(SphericalError, match="no neighbour"):
        radius_neighbourhood(healpix(4), 0.01)
    with pytest.raises(SphericalError, match="radians"):
        radius_neighbourhood(healpix(4), 10)
    for grid in healpix(64), panorama(128):
        with pytest.raises(SphericalError, match="GiB"):
            radius_neighbourhood(grid, 2)
    with pytest.raises(SphericalError, match="GiB"):
        ring_neighbourhood(icosphere(0), 1, True, healpix(64))


@pytest.fixture(autouse=True)
def no_loops(monkeypatch):
    """Each size of neighbourhood would compile a loop of its own."""
    monkeypatch.setattr("spherical.ops.dispatch._loops_on", False)


def signals(grid):
    coefficients = np.random.default_rng(0).standard_normal((9, 4))
    return torch.tensor(harmonics(grid.points, 2) @ coefficients).T.float()


@pytest.mark.parametrize("options", [{}, {"radius_degrees": 30}])
@pytest.mark.parametrize("home", [healpix(4), icosphere(2)], ids=str)
def test_sola_means_the_same_on_another_grid(home, options):
    model = make_model("sola", grid=home.spec, variant="softmax", dim=4, **options)
    torch.nn.init.ones_(model.body.attention1.w)
    with torch.no_grad():
        expected = model(signals(home))
        for grid in POLES, CLOUD:
            moved = model.on(grid)
            error = moved(signals(grid)) - expected
            # What is left is the coarse home's own error.
            assert error.norm() < 0.2 * (expected - expected.mean(dim=0)).norm()
            peaks = [each.body.attention1.closeness.max().item() for each in (moved, model)]
            assert peaks[0] == pytest.approx(peaks[1], rel=0.1)


@pytest.mark.parametrize("name", ["spectral", "sola", "mlp", "sno", "exact", "spin"])
def test_every_model_learns_on_every_grid(name):
    for grid in healpix(5), latlon(np.linspace(90, -90, 13), range(0, 360, 15)), CLOUD:
        options = {"widths": [2], "bands": [4, 3]} if name == "spin" else {}
        model = make_model(name, grid=grid.spec, **options)
        model(signals(grid)).square().sum().backward()
        assert 0 < next(model.body.parameters()).grad.norm() < np.inf
