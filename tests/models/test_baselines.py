import numpy as np
import pytest
import torch
from scipy.ndimage import correlate

import spherical
from spherical.geometry.neighbourhoods import radius_neighbourhood
from spherical.geometry.quadrature import gauss
from spherical.layers.chebyshev import ChebyshevConv, scaled_laplacian
from spherical.models.graph import averaging
from spherical.models.planar import WrappedConv

GRID = gauss(8)
SMALL = {"widths": [3, 4], "band_limit": 2}


def made(name, grid=GRID, task="field"):
    torch.manual_seed(0)
    return spherical.make_model(name, grid=grid, task=task, **SMALL).eval()


def smooth(grid):
    x, y, z = grid.points.T
    return np.stack([x + y * z, 2 * z - x * y])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_chebyshev_convolution_is_a_filter_of_the_dense_laplacians_eigenvalues(dtype):
    grid, radius = spherical.icosphere(1), 1.0
    angles = np.arccos((grid.points @ grid.points.T).clip(-1, 1))
    edges = np.cos(np.pi / 2 * angles / radius) ** 2 * (angles < radius) * grid.weights
    values, vectors = np.linalg.eig(np.eye(len(grid)) - edges / edges.sum(axis=1, keepdims=True))
    assert values.real.min() > -1e-9 and 0.9 < values.real.max() < 1.1
    filters = np.polynomial.chebyshev.chebvander(2 * values - 1, 3)
    terms = np.einsum("pe,ek,eq->kpq", vectors, filters, np.linalg.inv(vectors)).real

    layer = ChebyshevConv(scaled_laplacian(radius_neighbourhood(grid, radius)), 2, 3, 3).to(dtype)
    field = torch.randn(len(grid), 4, 2, dtype=dtype, requires_grad=True)
    expected = torch.einsum("kpq,qbi,kio->pbo", field.new_tensor(terms), field, layer.weight)
    results = [
        (result, *torch.autograd.grad(result.square().sum(), [field, layer.weight]))
        for result in (layer(field), expected)
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3)


def test_pooling_keeps_a_smooth_field_where_the_points_crowd():
    fine, coarse = gauss(24), spherical.healpix(6)
    pooled = averaging(fine, coarse, 0.2)(torch.tensor(smooth(fine).T).float())
    assert abs(pooled.numpy() - smooth(coarse).T).max() < 0.05


def test_wrapped_convolution_agrees_with_scipy():
    layer, image = WrappedConv(1, 1), torch.randn(1, 1, 5, 7)
    padded = np.pad(image[0, 0], [(1, 1), (0, 0)])
    expected = correlate(padded, layer.weight.detach()[..., 0, 0], mode="wrap")[1:-1]
    assert np.allclose(layer(image).detach()[0, 0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["graph", "planar"])
def test_the_same_points_in_another_order_give_the_same_map(name):
    grid = spherical.latlon(range(80, -81, -20), range(0, 360, 20))
    other = spherical.latlon(range(-80, 81, 20), range(-180, 181, 20))
    order = (other.points @ grid.points.T).argmax(axis=1)
    model = made(name, grid)
    expected = model.body(model.standardiser(smooth(grid)))[order]
    moved = model.on(other)
    assert expected.std(dim=0).max() > 0.01
    torch.testing.assert_close(moved.body(moved.standardiser(smooth(other))), expected)


@pytest.mark.parametrize("name", ["graph", "planar"])
def test_a_finer_grid_gives_nearly_the_same_features(name):
    model, fine = made(name, task="classification"), gauss(16)
    here, there = (m.features(m.standardiser(smooth(m.grid))) for m in (model, model.on(fine)))
    assert (here - there).norm() < 0.3 * (here[0] - here[1]).norm()


def test_planar_names_the_grid_that_it_needs():
    for grid in spherical.icosphere(1), spherical.healpix(2):
        with pytest.raises(spherical.SphericalError, match="latitude-longitude"):
            made("planar", grid)


@pytest.mark.parametrize("name", ["graph", "planar"])
def test_a_baseline_learns_and_comes_back_from_its_checkpoint(name, tmp_path):
    inputs = np.random.default_rng(0).normal(size=(32, 2)) @ smooth(GRID)
    model = made(name, task="segmentation")
    spherical.fit(model, inputs, inputs**2 > 0.5, epochs=10, batch_size=8, threads=1)
    spherical.save(model, tmp_path / "model.pt")
    given = spherical.load(tmp_path / "model.pt")(inputs).argmax(dim=-1).numpy()
    assert (given == (inputs**2 > 0.5)).mean() > 0.85


def test_the_audit_says_that_it_cannot_measure_planars_aliasing():
    result = spherical.audit(made("planar", task="classification"))
    assert result["layers"]["levels"]["generic"] > 0.05
    assert result["layers"]["levels"]["aliasing"] is None
    assert "cannot be built on the" in result["notes"][0]
