import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from spherical.geometry.healpix import healpix
from spherical.geometry.latlon import latlon
from spherical.geometry.quadrature import gauss
from spherical.geometry.recomputed import Recomputed
from spherical.geometry.separable import Analysis, Synthesis
from spherical.geometry.transforms import highest_degree

pytestmark = pytest.mark.filterwarnings("error:using torch's slower operators")


def modules(grid, lmax, spin):
    kept = (lmax + 1) ** 2 * (2 if spin else 1)
    return Recomputed(Synthesis, grid, lmax, spin), Recomputed(Analysis, grid, lmax, spin, kept)


def assert_loop_is_torch_form(module, rows, columns):
    """In float64 there is no loop, and the tests of the transforms check that form."""
    assert module.fixed.steps.loop is not None
    values, found = torch.randn(rows, columns, requires_grad=True), []
    for kind in torch.float32, torch.float64:
        result = module.to(kind)(values.to(kind))
        seed = torch.randn(result.shape, generator=torch.Generator().manual_seed(0))
        found.append((result.float(), *torch.autograd.grad(result, values, seed.to(kind))))
    for given_, wanted in zip(*found, strict=True):
        assert (given_ - wanted).abs().max() <= 1e-5 * wanted.abs().max()


@settings(max_examples=25)
@given(
    rows=st.integers(4, 14),
    length=st.sampled_from([7, 8, 12, 15, 22, 45, 49, 64, 194, 211, 800]),
    poles=st.sampled_from([(0, 0), (1, 1), (1, 0), (0, 1)]),
    start=st.floats(-180, 180),
    direction=st.sampled_from([1, -1]),
    spin=st.integers(0, 2),
    columns=st.sampled_from([1, 9, 16, 37]),
)
def test_the_loop_agrees_on_any_latitude_longitude_grid(
    rows, length, poles, start, direction, spin, columns
):
    latitudes = np.linspace(-90, 90, 2 * rows + 1)[1 - poles[0] :: 2]
    latitudes = (
        latitudes[:-1] if poles == (1, 0) else -latitudes[:-1] if poles == (0, 1) else latitudes
    )
    grid = latlon(latitudes[::direction], start + direction * np.arange(length) * 360 / length)
    lmax, parts = max(highest_degree(grid), spin), 2 if spin else 1
    up = Recomputed(Synthesis, grid, lmax + 9, spin)
    assert_loop_is_torch_form(up, parts * (lmax + 10) ** 2, columns)
    if lmax <= highest_degree(grid):
        assert_loop_is_torch_form(modules(grid, lmax, spin)[1], parts * len(grid), columns)


@pytest.mark.parametrize(
    ("grid", "spin"), [(gauss(70), 0), (gauss(52), 1), (healpix(13), 1)], ids=str
)
def test_the_polar_corner_that_the_loop_skips_does_not_show(grid, spin):
    lmax, parts = highest_degree(grid), 1 + spin
    up, down = modules(grid, lmax, spin)
    orders_on_first_ring = up.fixed.steps.legendre.layout[0]
    assert orders_on_first_ring < lmax / 2
    assert_loop_is_torch_form(up, parts * (lmax + 1) ** 2, 3)
    assert_loop_is_torch_form(down, parts * len(grid), 3)


@pytest.mark.parametrize("columns", [16, 20, 96])
def test_threads_change_no_bit(columns, monkeypatch):
    trip, coefficients = torch.nn.Sequential(*modules(gauss(9), 8, 0)), torch.randn(81, columns)
    shared = trip(coefficients)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert torch.equal(trip(coefficients), shared)


def test_a_missing_value_spoils_only_its_own_map():
    field = torch.randn(len(gauss(8)), 20)
    field[5, 17] = torch.nan
    spoilt = modules(gauss(8), 7, 0)[1](field).isnan().any(dim=0)
    assert spoilt.nonzero().ravel().tolist() == [17]


def test_gradients_of_gradients_go_through_the_loop_and_the_torch_form():
    for module in modules(gauss(6), 5, 1):
        rows = 72 if isinstance(module.fixed, Synthesis) else 144
        values, found = torch.randn(rows, 2), []
        for kind in torch.float32, torch.float64:
            point = values.to(kind).requires_grad_()
            loss = module.to(kind)(point).pow(3).sum()
            (slope,) = torch.autograd.grad(loss, point, create_graph=True)
            found.append(torch.autograd.grad(slope.square().sum(), point)[0].float())
        assert (found[0] - found[1]).norm() < 1e-5 * found[1].norm()


def test_a_batch_of_gradients_falls_to_the_transposed_torch_form():
    up = modules(gauss(4), 3, 0)[0]
    jacobian = torch.autograd.functional.jacobian(up, torch.zeros(16), vectorize=True)
    torch.testing.assert_close(jacobian, up(torch.eye(16)))
