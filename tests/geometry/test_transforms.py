import pickle
from copy import deepcopy

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.special import sph_harm_y
from torch import nn

from spherical import SphericalError
from spherical.geometry.folded import FoldedMatrix
from spherical.geometry.frames import harmonic_frame, tangent_frame
from spherical.geometry.gram import gram_matrix
from spherical.geometry.harmonics import harmonic_count
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon
from spherical.geometry.points import points
from spherical.geometry.quadrature import gauss, quadrature
from spherical.geometry.recomputed import Recomputed
from spherical.geometry.rotations import random_rotations
from spherical.geometry.sampling import driscoll_healy
from spherical.geometry.separable import Analysis, Synthesis
from spherical.geometry.transforms import (
    analysis,
    highest_degree,
    resolves,
    synthesis,
    tangent_analysis,
    tangent_synthesis,
)
from tests.gradients import harmonic_gradients, jacobi_harmonic

JITTER = np.random.default_rng(0).uniform(-2, 2, 24)
GRIDS = {
    "healpix 1": healpix(1),
    "healpix 3": healpix(3),
    "nested": healpix(4, "nested"),
    "gauss": gauss(9),
    "driscoll-healy": driscoll_healy(6),
    "poles": latlon(np.linspace(90, -90, 11), np.arange(-180, 181, 18)),
    "rising, odd": latlon(np.arange(-81, 90, 18), 7 - np.arange(19) * 360 / 19),
    "one pole": latlon(np.arange(90, -90, -18), np.arange(20) * 18),
    "uneven rows": latlon(np.arange(-81, 90, 18) + JITTER[:10], np.arange(20) * 18),
    "uneven columns": latlon(np.linspace(90, -90, 11), np.arange(24) * 15 + JITTER),
    "points": points(100 * random_rotations(300, 0)[:, 0]),
}


def two_steps(grid, lmax, spin):
    count = harmonic_count(lmax) * (2 if spin else 1)
    return Recomputed(Synthesis, grid, lmax, spin), Recomputed(Analysis, grid, lmax, spin, count)


def transforms(grid, lmax, spin):
    if spin:
        return tangent_synthesis(grid, lmax, spin), tangent_analysis(grid, lmax, spin)
    return synthesis(grid, lmax), analysis(grid, lmax)


def band_limited(lmax, spin, columns=2):
    parts = torch.randn(2 if spin else 1, harmonic_count(lmax), columns)
    parts[:, : spin**2] = 0
    return parts.flatten(0, 1)


@pytest.mark.parametrize("spin", [0, 1, 2])
@pytest.mark.parametrize("name", GRIDS)
def test_two_steps_are_the_harmonics_and_their_weighted_fit(name, spin):
    grid, lmax = GRIDS[name], highest_degree(GRIDS[name])
    frame = tangent_frame(grid, lmax, spin) if spin else harmonic_frame(grid, lmax)
    root = np.sqrt(frame.weights)
    fit = np.linalg.pinv(root[:, None] * frame.synthesis, rtol=1e-8) * root
    for module, matrix in zip(two_steps(grid, lmax, spin), (frame.synthesis, fit), strict=True):
        values = torch.randn(matrix.shape[1], 2, 3, dtype=torch.float64, requires_grad=True)
        expected = torch.tensordot(torch.tensor(matrix), values, 1)
        torch.testing.assert_close(module(values.float()), expected.float(), atol=3e-5, rtol=0)
        actual, seed = module.double()(values), torch.randn_like(expected)
        torch.testing.assert_close(actual, expected, atol=1e-10, rtol=0)
        gradients = (torch.autograd.grad(result, values, seed) for result in (actual, expected))
        torch.testing.assert_close(*gradients, atol=1e-10, rtol=0)


@pytest.mark.parametrize("spin", [0, 1])
@pytest.mark.parametrize(
    ("grid", "lmax"),
    [
        *((grid, highest_degree(grid)) for grid in GRIDS.values()),
        (healpix(24), 48),
        (latlon(np.linspace(-90, 90, 37), np.arange(0, 360, 5)), 35),
        (latlon(np.arange(90, -90, -5), np.arange(0, 360, 5)), 34),
        (points(icosphere(5).points @ random_rotations(1, 0)[0]), 17),
    ],
    ids=str,
)
def test_a_band_limited_field_makes_the_round_trip(grid, lmax, spin):
    up, down = transforms(grid, lmax, spin)
    coefficients = band_limited(lmax, spin)
    assert (down(up(coefficients)) - coefficients).norm() < 1e-5 * coefficients.norm()


@pytest.mark.parametrize("spin", [0, 1])
def test_the_residual_on_healpix_is_orthogonal_to_the_band(spin):
    up, down = (module.double() for module in two_steps(healpix(17), 34, spin))
    noise = torch.randn(len(healpix(17)) * (spin + 1), 1, dtype=torch.float64)
    fit = down(noise).requires_grad_()
    (slope,) = torch.autograd.grad((up(fit) - noise).square().mean(), fit)
    assert slope.abs().max() < 1e-12


@pytest.mark.parametrize("spin", [0, 2])
def test_degree_511_matches_scipy(spin):
    grid = latlon([-89, -61, -20, 20, 61, 89], np.arange(7) * 360 / 7 + 3)
    colatitude, longitude = grid.colatitudes[grid.ring_of], grid.longitudes
    pairs = [(511, 0), (511, 511), (510, -255), (400, 3), (2, -1)]
    coefficients = torch.zeros(512**2 * (2 if spin else 1), len(pairs), dtype=torch.float64)
    coefficients[[n * (n + 1) + m for n, m in pairs], range(len(pairs))] = 1
    fields = Recomputed(Synthesis, grid, 511, spin).double()(coefficients).numpy()
    for field, (degree, order) in zip(fields.T, pairs, strict=True):
        if spin:
            value = jacobi_harmonic(degree, order, spin, colatitude, longitude)
            expected = np.concatenate([value.real, value.imag])
        else:
            value = sph_harm_y(degree, abs(order), colatitude, longitude) * (-1) ** order
            expected = (value.imag if order < 0 else value.real) * (2**0.5 if order else 1)
        np.testing.assert_allclose(field, expected, atol=1e-10)


def test_a_row_on_a_pole_holds_one_vector_in_each_meridians_own_axes():
    grid, coefficients = GRIDS["poles"], band_limited(5, 1, 1).double()
    coefficients[36:] = 0
    expected = harmonic_gradients(grid.points, 5) @ coefficients[:36, 0].numpy()
    for up in tangent_synthesis(grid, 5), two_steps(grid, 5, 1)[0]:
        components = up.double()(coefficients).view(2, -1).numpy()
        vectors = np.einsum("ap,apx->px", components, grid.tangent_axes)
        np.testing.assert_allclose(vectors, expected, atol=1e-12)
    np.testing.assert_allclose(grid.tangent_axes[1, 15], [-1, 0, 0], atol=1e-15)


def test_a_fit_past_the_kept_band_lets_nothing_leak():
    grid, coefficients = healpix(32), band_limited(40, 0)
    kept = analysis(grid, 5, band_limit=40)(synthesis(grid, 40)(coefficients))
    torch.testing.assert_close(kept, coefficients[:36], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", GRIDS)
def test_the_highest_degree_is_stable_and_the_next_is_not(name):
    grid, highest = GRIDS[name], highest_degree(GRIDS[name])
    stable, beyond = (harmonic_frame(grid, n).singular_values for n in (highest, highest + 1))
    assert resolves(grid, highest) and not resolves(grid, highest + 1)
    assert stable.max() < 10 * stable.min()
    if grid.spec["kind"] != "healpix":
        assert beyond.max() > 10 * beyond.min()


def test_large_grids_say_what_they_resolve_without_a_dense_table():
    assert highest_degree(latlon(np.linspace(90, -90, 181), range(360))) == 179
    assert highest_degree(quadrature(900)) == 450
    assert 47 < highest_degree(icosphere(5)) <= 63
    cap = icosphere(5).points
    assert highest_degree(holed := points(cap[cap[:, 2] < 0.5][::4])) < 20
    assert resolves(holed, highest_degree(holed))


def test_gram_matrices_need_no_table():
    grid = GRIDS["points"]
    values = harmonic_frame(grid, 7).synthesis
    np.testing.assert_allclose(gram_matrix(grid, 7), values.T * grid.weights @ values, atol=1e-12)


def test_the_grid_chooses_the_transform():
    for grid in icosphere(3), quadrature(41), gauss(16), healpix(8):
        assert all(isinstance(module, FoldedMatrix) for module in transforms(grid, 10, 1))
    assert all(isinstance(module, Recomputed) for module in transforms(gauss(64), 63, 0))


def test_tables_past_the_limit_are_refused():
    with pytest.raises(SphericalError, match="GiB"):
        harmonic_frame(gauss(512), 511)
    with pytest.raises(SphericalError, match="GiB"):
        synthesis(icosphere(5), 511)
    with pytest.raises(SphericalError, match="0 to 511"):
        synthesis(gauss(4), 512)
    with pytest.raises(SphericalError, match="expected 192 samples"):
        two_steps(GRIDS["nested"], 8, 0)[1](torch.zeros(193, 1))


def round_trip(name, spin):
    grid = GRIDS[name]
    up, down = two_steps(grid, highest_degree(grid), spin)
    return nn.Sequential(down, up), torch.randn(len(grid) * (spin + 1), 3, 2)


@pytest.mark.parametrize(("name", "spin"), [("nested", 1), ("one pole", 0), ("points", 1)])
def test_two_steps_behave_as_any_module(name, spin):
    module, field = round_trip(name, spin)
    expected = module(field)
    assert not module.state_dict()
    assert module(field[:, :0]).shape == (len(field), 0, 2)
    assert torch.equal(pickle.loads(pickle.dumps(module))(field), expected)
    assert deepcopy(module).double()(field.double()).dtype == torch.float64
    assert torch.equal(module(field), expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert (module(field.bfloat16()) - expected).norm() < 0.1 * expected.norm()
    assert module.to("meta")(field.to("meta")).shape == field.shape
    assert torch.equal(module.to_empty(device="cpu")(field), expected)


def test_layers_share_tables_even_from_inference_mode():
    with torch.inference_mode():
        first = Recomputed(Synthesis, gauss(5), 4, 0)
    second = Recomputed(Synthesis, gauss(5), 4, 0)
    assert first.fixed is second.fixed
    second(torch.zeros(25, 1, requires_grad=True)).sum().backward()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "spin"), [("nested", 1), ("points", 0)])
def test_two_steps_compile_and_export(name, spin):
    module, field = round_trip(name, spin)
    compiled = torch.compile(module, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(field), module(field))
    program = torch.onnx.export(module.eval(), (field,), dynamic_shapes=({1: "n"},), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    (result,) = session.run(None, {session.get_inputs()[0].name: field[:, :1].numpy()})
    np.testing.assert_allclose(result, module(field[:, :1]), atol=1e-4)
