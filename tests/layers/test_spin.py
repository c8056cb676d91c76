"""The layers of the `spin` model."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import spherical
from spherical.analysis.audit import audit
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.export import export_onnx
from spherical.geometry.harmonics import harmonics
from spherical.geometry.quadrature import gauss_legendre, quadrature
from spherical.geometry.rotations import random_rotations, rotate_coefficients
from spherical.geometry.spin_harmonics import spin_harmonics
from spherical.layers.bearings import BearingActivation
from spherical.layers.magnifier import Magnifier
from spherical.layers.spin import SpinBlock, SpinProduct

SMALL = {"widths": [2, 2], "bands": [4, 3, 2], "zoom": 2, "features": 5}


@given(st.integers(0, 99), st.floats(1, 4))
def test_the_magnifier_stretches_angles_from_the_centre_of_mass(seed, zoom):
    grid, centre = gauss_legendre(120), random_rotations(1, seed)[0, 0]
    cosines, basis = grid.points @ centre, harmonics(grid.points, 4)
    fit = basis.T * grid.weights
    result = Magnifier(4, 4, zoom).double()(torch.tensor(fit @ (1 + cosines) ** 4).view(-1, 1, 1))
    expected = np.stack([(1 + np.cos(np.arccos(cosines) / zoom)) ** 4, 3**0.5 * cosines], axis=1)
    np.testing.assert_allclose(result[:, 0], fit @ expected, atol=0.02)


@given(st.integers(0, 99), st.sampled_from([1, -1]))
def test_the_magnifier_commutes_with_rotations_and_reflections(seed, handedness):
    layer, values = Magnifier(7, 5, 2).double(), random_coefficients(7, 3, 2, seed)
    rotations = handedness * random_rotations(3, seed)
    torch.testing.assert_close(
        layer(rotate_coefficients(values, rotations)), rotate_coefficients(layer(values), rotations)
    )


def test_the_magnifier_has_finite_gradients_on_the_axis_and_with_no_centre():
    values = torch.zeros(16, 3, 1)
    values[2, :, 0] = torch.tensor([1.0, -1, 0])
    result = Magnifier(3, 3, 2)(values.requires_grad_())
    assert torch.autograd.grad(result.sum(), values)[0].isfinite().all()


def test_the_activation_matches_a_rectifier_on_many_bearings():
    grid, values = quadrature(17), random_coefficients(4, 2, 5)
    layer = BearingActivation(grid, 1, spin=2, lmax=4, out_lmax=3).double()
    layer.bias.data += 0.3
    bearings = np.linspace(0, 2 * np.pi, 50, endpoint=False)[:, None, None]
    bases = [harmonics(grid.points, 4) + 0 * bearings]
    for spin in (1, 2):
        waves = 2**0.5 * spin_harmonics(grid.points, 4, spin) * np.exp(-1j * spin * bearings)
        bases += [waves.real, (1j * waves).real]
    f = np.einsum("capk,kbc->apb", bases, values) + 0.3
    f = f + f**2 / np.sqrt((f**2).mean(axis=0) + 0.1)
    expected = np.einsum("capk,p,apb->kbc", bases, grid.weights / 50, f)[:16]
    expected /= np.sqrt((expected**2).sum(axis=0) / (4 * np.pi) + 0.01)
    np.testing.assert_allclose(layer(values).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("spin", [0, 1, 2])
def test_the_activation_becomes_equivariant_on_a_fine_grid(spin):
    values, rotations, errors = random_coefficients(3, 4, 2 * spin + 1), random_rotations(4, 0), []
    for degree in (9, 83):
        layer = BearingActivation(quadrature(degree), 1, spin, 3, 3).double().requires_grad_(False)
        turned = layer(rotate_coefficients(values, rotations))
        errors.append(relative_error(turned, rotate_coefficients(layer(values), rotations)))
    assert errors[1] < 1e-3 < errors[0] < 0.2


def test_a_spin_block_is_a_filter_a_bias_a_product_and_a_scaling():
    block, values = SpinBlock(2, 2, 4, 3, knots=2).double(), random_coefficients(4, 3, 2)
    assert set(block.state_dict()) == {"bias", "filter.weight", "filter.gain"}
    block.bias.data = torch.tensor([0.3, -0.2], dtype=torch.float64)
    filtered = block.filter(values).detach()
    filtered[0, :, :2] += block.bias.data * np.sqrt(4 * np.pi)
    whole = SpinProduct(2, 4, 8).double()(filtered)
    expected = whole[:16] / (whole[:16].square().sum(dim=0) / (4 * np.pi) + 0.01).sqrt()
    torch.testing.assert_close(block(values), expected)
    with torch.no_grad():
        assert block.truncation(values) == pytest.approx(float(whole[16:].norm() / whole.norm()))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-11)])
@torch.no_grad()
def test_exact_is_invariant_to_rounding(dtype, tolerance):
    model = spherical.make_model("exact", dtype=dtype)
    values = random_coefficients(model.domain.band_limit, 20, 1)
    turned = rotate_coefficients(values, random_rotations(20, 0))
    features = [model.body(to_field(x, model.domain.grid).to(dtype)) for x in (turned, values)]
    assert relative_error(*features) < tolerance


def test_a_magnifier_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(spherical.SphericalError, match="magnifying from degree 200"):
        Magnifier(200, 12, 2)


@pytest.mark.slow
def test_the_model_is_audited_and_exported_on_a_driscoll_healy_grid(tmp_path):
    projection = {"grid": "driscoll_healy", "band_limit": 5}
    model = spherical.make_model("spin", projection=projection, **SMALL).eval()
    assert len(model.vertices) == 144 and export_onnx(model, tmp_path / "spin.onnx") < 1e-4
    layers = audit(model)["layers"]
    assert layers["magnifier"]["generic"] < 1e-4 < layers["block1"]["generic"] < 0.1
    assert all(0.01 < layers[name]["truncation"] < 1 for name in ("magnifier", "block1"))
