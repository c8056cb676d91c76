"""The ways of a very fine HEALPix grid, tried on a coarse one."""

import numpy as np
import pytest
import torch

import spherical
from spherical.data import values
from spherical.data.scaling import measure
from spherical.geometry import condensed, gaps
from spherical.geometry.averages import local_average
from spherical.geometry.harmonics import harmonics
from spherical.geometry.healpix import Healpix, healpix
from spherical.geometry.spin_harmonics import spin_harmonics
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis

EACH_POINTS = {"points", "ring_of", "meridians"}


@pytest.fixture(params=["ring", "nested"])
def grid(request, monkeypatch):
    """Not the interned one, so that it has made nothing yet."""
    monkeypatch.setattr(condensed, "CONDENSED_FROM_NSIDE", 32)
    return Healpix(32, request.param)


def points_of(grid):
    return healpix(grid.nside, grid.spec["order"]).points


@pytest.mark.parametrize("spin", [0, 1, 2])
def test_transforms_are_the_harmonics_and_their_least_squares_fit(grid, spin):
    lmax = 7
    if spin:
        fields = spin_harmonics(points_of(grid), lmax, spin)
        matrix = np.block([[fields.real, -fields.imag], [fields.imag, fields.real]])
        up, down = tangent_synthesis(grid, lmax, spin), tangent_analysis(grid, lmax, spin)
    else:
        matrix = harmonics(points_of(grid), lmax)
        up, down = synthesis(grid, lmax), analysis(grid, lmax)
    coefficients = torch.randn(matrix.shape[1], 2, 1, dtype=torch.float64)
    field = up.double()(coefficients)[..., 0]
    np.testing.assert_allclose(field, matrix @ coefficients[..., 0].numpy(), atol=1e-11)
    field += torch.randn_like(field)
    fit = np.linalg.lstsq(matrix, field.numpy())[0]
    np.testing.assert_allclose(down.double()(field), fit, atol=5e-5)
    assert not EACH_POINTS & vars(grid).keys()


def test_a_map_with_gaps_is_resampled_and_drawn_without_the_grids_points(grid, monkeypatch):
    monkeypatch.setattr(gaps, "FINE_POINTS", 4000)
    monkeypatch.setattr(gaps, "BLOCK_NSIDES", (16, 16))
    x, target = points_of(grid)[:, 0], healpix(4)
    moved = spherical.resample(np.where(x > 0.8, np.nan, x**2), grid, target)
    x = target.points[:, 0]
    assert np.isnan(moved[x > 0.83]).all()
    np.testing.assert_allclose(moved[x < 0.77], x[x < 0.77] ** 2, atol=0.02)
    spherical.plot(np.arange(len(grid)), grid, centre="auto")
    assert not EACH_POINTS & vars(grid).keys()


def test_a_local_average_goes_by_blocks(grid):
    target = spherical.icosphere(3)
    averaged = local_average(grid, target)(points_of(grid))
    np.testing.assert_allclose(averaged, target.points, atol=0.03)
    assert not EACH_POINTS & vars(grid).keys()


def test_a_map_of_many_chunks_is_measured_whole(grid, monkeypatch):
    monkeypatch.setattr(values, "CHUNK_VALUES", 1000)
    model, z = spherical.make_model("power", grid=healpix(2), band_limit=1), points_of(grid)[:, 2]
    maps = (3 + z + z**2)[None]
    config = measure(model.config, maps, grid)
    assert (*config.mean, *config.std) == pytest.approx((maps.mean(), maps.std()))
    kept = model.projection.kept_variance(maps, grid)
    assert kept == pytest.approx([z.var() / maps.var()], abs=1e-4)


def test_no_model_runs_on_a_grid_that_would_fill_the_memory():
    with pytest.raises(spherical.SphericalError, match=r"coarser grid \(projection.grid\)"):
        spherical.make_model("spectral", grid=healpix(2048))
