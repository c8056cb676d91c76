import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch import nn

import spherical
from spherical.analysis.aliasing import aliasing_error, signal_aliasing
from spherical.analysis.audit import audit
from spherical.analysis.equivariance import equivariance_error
from spherical.analysis.fourier import fourier_basis, fourier_coefficients, largest_terms
from spherical.analysis.lens import FIVE_FOLD_AXIS, degree_power, logit_over_turns
from spherical.analysis.probing import random_coefficients, to_coefficients
from spherical.geometry.frames import harmonic_frame
from spherical.geometry.harmonics import harmonics
from spherical.geometry.icosphere import icosphere
from spherical.geometry.quadrature import quadrature
from spherical.geometry.rotations import random_rotations, rotate_coefficients
from spherical.layers.activation import OversampledActivation
from spherical.layers.spectral import SpectralConvLayer
from spherical.tasks.accuracy import accuracy_summary, confusion_matrix, wilson_interval
from tests.conftest import FIXTURES, ROOT
from tests.gradients import harmonic_gradients

MESH = icosphere(2)


class Square(nn.Module):
    def forward(self, field):
        return field * field


def test_signal_aliasing_is_the_part_beyond_the_frame():
    grid = quadrature(20)
    basis = harmonics(grid.points, 6)
    assert signal_aliasing(
        3 * basis[:, 5] + 4 * basis[:, 40], harmonic_frame(grid, 4)
    ) == pytest.approx(0.8)
    assert signal_aliasing(basis[:, 5], harmonic_frame(grid, 4)) < 1e-13


def test_squaring_aliases_on_the_inputs_grid_and_not_on_one_for_twice_the_band():
    coarse = aliasing_error(lambda _: Square(), quadrature(8), band_limit=4)
    assert coarse.error > 0.1 and coarse.converged
    fine = aliasing_error(lambda _: Square(), quadrature(16), band_limit=4)
    assert fine.error < 1e-12 and fine.truncation > 0.3
    whole = aliasing_error(lambda _: Square(), quadrature(16), band_limit=4, out_band=8)
    assert whole.error < 1e-12 and whole.truncation < 1e-12


def test_relu_aliases_on_every_grid_and_a_rapid_wave_is_flagged_as_unconverged():
    errors = [aliasing_error(lambda _: torch.relu, quadrature(d)).error for d in (8, 16, 32)]
    assert errors[0] > errors[1] > errors[2] > 1e-4
    assert not aliasing_error(lambda _: lambda x: (40 * x).sin(), quadrature(8)).converged


def test_layers_free_of_aliasing_compose_to_a_network_free_of_it():
    def network(grid):
        convolutions = [SpectralConvLayer(grid, inputs, 3, 4) for inputs in (1, 3)]
        return nn.Sequential(convolutions[0], Square(), convolutions[1], Square()).double()

    assert aliasing_error(network, quadrature(12)).error < 1e-12
    assert equivariance_error(network(quadrature(12)), quadrature(12))["generic"] < 1e-12
    assert aliasing_error(network, quadrature(8)).error > 0.01


def test_oversampling_approaches_the_continuous_activation():
    values = random_coefficients(4, 3, 2)
    outputs = [OversampledActivation(nn.GELU(), 4, m).double()(values) for m in (1, 2, 4, 12)]
    errors = [(output - outputs[-1]).norm() for output in outputs[:-1]]
    assert errors[0] > 5 * errors[1] > 25 * errors[2]


def test_equivariance_error_of_a_fixed_mask_has_its_closed_form():
    grid = quadrature(12)
    height = torch.tensor(grid.points[:, 2])[:, None, None]
    # Multiplying a constant by z: the mean of |z − Rz|² over rotations is twice that of |z|².
    errors = equivariance_error(lambda x: x * height, grid, band_limit=0, degree=1)
    assert errors["generic"] == pytest.approx(2**0.5, abs=0.15)


def test_tangent_fields_tell_gradient_from_curl():
    basis = torch.tensor(harmonic_gradients(MESH.points, 4))
    normals = torch.tensor(MESH.points)[:, None, None]

    def gradient(field):
        return torch.einsum("pxk,kbc->pbcx", basis, to_coefficients(field, MESH, 4))

    assert max(equivariance_error(gradient, MESH, "tangent").values()) < 1e-12
    curl = equivariance_error(lambda x: torch.linalg.cross(normals, gradient(x)), MESH, "tangent")
    assert curl["generic"] < 1e-12 and curl["reflection"] == pytest.approx(2)


def test_a_users_module_is_measured_in_evaluation_mode_and_left_as_it_was():
    module = nn.Sequential(nn.Linear(2, 3), nn.Dropout(0.5))
    assert equivariance_error(module, MESH, channels=2, batch_first=True)["generic"] < 1e-5
    assert module[1].training


def test_assert_equivariant_passes_fails_and_names_the_family():
    assert spherical.assert_equivariant(SpectralConvLayer(MESH, 1, 2, 4), MESH)["generic"] < 1e-5
    spherical.assert_equivariant(torch.relu, MESH, families=["icosahedral"])
    with pytest.raises(AssertionError, match=r"0\.0\d+ \(generic\), and the tolerance"):
        spherical.assert_equivariant(torch.relu, MESH, families=["icosahedral", "generic"])
    with pytest.raises(AssertionError, match="nan"):
        spherical.assert_equivariant(torch.sqrt, MESH)
    with pytest.raises(spherical.SphericalError, match="families must be a list"):
        spherical.assert_equivariant(torch.relu, MESH, families=[])

    grid = quadrature(12)
    height = torch.tensor(grid.points[:, 2])[:, None, None]
    spherical.assert_equivariant(lambda x: x * height, grid, families=["polar"])


def test_an_sno_is_free_of_aliasing_and_of_equivariance():
    logits = audit(spherical.make_model("sno"))["layers"]["logits"]
    assert logits["aliasing"] < 1e-5 < 0.05 < logits["generic"]


def test_the_audit_finds_where_spectral_loses_equivariance():
    layers = audit(spherical.load(FIXTURES / "spectral.pt"))["layers"]
    assert max(layer["icosahedral"] for layer in layers.values()) < 1e-5
    assert layers["conv1"]["generic"] < 1e-5 < 1e-3 < layers["activation1"]["generic"]
    assert layers["conv2"]["aliasing"] < 1e-5 < 1e-3 < layers["activation1"]["aliasing"]


def test_the_trained_exact_model_is_invariant_and_sees_mirror_images(digits):
    model = spherical.load(FIXTURES / "exact.pt")
    result = audit(model, digits[0][:60])
    assert result["layers"]["logits"]["generic"] <= 1e-5 and result["end_to_end"] <= 1e-5
    assert result["float64_generic"] <= 1e-11
    assert max(layer["aliasing"] for layer in result["layers"].values()) < 1e-5
    assert result["layers"]["logits"]["reflection"] > 0.3
    assert result["layers"]["block1"]["truncation"] > 0.05


def test_the_fourier_basis_is_orthonormal():
    basis = fourier_basis(113)
    np.testing.assert_allclose(basis @ basis.T, np.eye(113), atol=1e-12)
    wave = 2 * np.sin(2 * np.pi * 7 * np.arange(113) / 113) + 1
    assert largest_terms(fourier_coefficients(wave)) == pytest.approx(
        {"sin 7a": 2 / 3, "const": 1 / 3}
    )


def turning(name, digits, axes, n):
    model = spherical.load(FIXTURES / f"{name}.pt").double()
    source = model.projection.encode(digits[0][:1])[:][0]
    return fourier_coefficients(logit_over_turns(model, source, 7, axes, n))


def test_two_turns_about_one_axis_give_only_waves_in_their_sum(digits):
    terms = turning("mlp", digits, [np.array([1.0, 2, 3])] * 2, 15)
    cos, sin = slice(1, None, 2), slice(2, None, 2)
    even, odd = (
        np.diag(terms[cos, cos] - terms[sin, sin]),
        np.diag(terms[sin, cos] + terms[cos, sin]),
    )
    in_the_sum = (even @ even + odd @ odd) / 2
    assert in_the_sum > 1 and terms[0, 0] ** 2 + in_the_sum == pytest.approx((terms**2).sum())


def test_one_turn_shows_invariance_leakage_and_its_absence(digits):
    # 115 steps, a multiple of 5, so that waves above the highest fold onto multiples of 5 too.
    terms = {
        name: turning(name, digits, [FIVE_FOLD_AXIS], 115) for name in ("exact", "sola", "mlp")
    }
    frequency = (np.arange(115) + 1) // 2
    assert abs(terms["exact"][1:]).max() < 1e-10
    assert abs(terms["sola"][frequency % 5 > 0]).max() < 1e-10 < 1e-2 < abs(terms["sola"][1:]).max()
    assert abs(terms["mlp"][1:5]).max() > 1


@given(st.integers(0, 999))
def test_power_by_degree_ignores_rotation(seed):
    values = random_coefficients(6, 3, 2, seed)
    turned = rotate_coefficients(values, random_rotations(3, seed))
    np.testing.assert_allclose(degree_power(turned), degree_power(values))


@given(st.integers(0, 500), st.integers(1, 500))
def test_wilson_interval_matches_scipy(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert wilson_interval(right / (right + wrong), right + wrong) == pytest.approx(
        tuple(expected), abs=1e-6
    )


def test_summary_and_confusions_of_a_small_case():
    labels, rotated = np.array([0, 0, 1, 1]), np.array([[0, 1, 1, 1], [1, 1, 0, 1]])
    summary = accuracy_summary(labels, labels, rotated)
    assert (summary["canonical_acc"], summary["rotated_acc"], summary["gap"]) == (1, 0.5, 0.5)
    assert summary["rotated_std"] == pytest.approx(0.125**0.5, abs=1e-6)
    assert confusion_matrix(labels, rotated, 2) == [[1, 3], [1, 3]]


def test_the_example_in_the_docs_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.S)
    names = {}
    exec("".join(blocks), names)
    assert names["aliasing"].converged and names["aliasing"].error > 1e-3
