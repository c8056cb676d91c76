"""`operator`: its symmetries, its freedom from aliasing, and its loop against the torch form."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import spherical
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.data.bands import ToValues
from spherical.geometry.harmonics import degrees
from spherical.geometry.quadrature import gauss, quadrature
from spherical.geometry.rotations import polar_rotations, random_rotations, rotate_coefficients
from spherical.geometry.transforms import analysis
from spherical.layers.products import FieldProducts, SmoothFilter

GRID, BAND = gauss(6), 4
INPUTS = random_coefficients(BAND, 3, 3)


def make(**settings):
    torch.manual_seed(0)
    options = {"dim": 5, "blocks": 2, "width": 2, "knots": 3} | settings
    model = spherical.make_model(
        "operator", task="field", grid=GRID, band_limit=BAND, channels=3, **options
    ).double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(0, 0.3)
    return model


def turning_error(model, rotations):
    def coefficients(given):
        outputs = model(to_field(given, GRID).transpose(0, 1)).transpose(0, 1)
        return analysis(GRID, BAND).double()(outputs.contiguous())

    turned = rotate_coefficients(coefficients(INPUTS), rotations)
    return relative_error(coefficients(rotate_coefficients(INPUTS, rotations)), turned)


@pytest.mark.parametrize("inner_band", [None, 6])
def test_it_commutes_with_every_rotation(inner_band):
    assert turning_error(make(inner_band=inner_band), random_rotations(3, 0)) < 1e-12


def test_with_the_axis_it_commutes_only_with_turns_about_the_pole():
    model = make(axis=True)
    assert turning_error(model, polar_rotations(3, 0)) < 1e-12
    assert turning_error(model, random_rotations(3, 0)) > 1e-3


@pytest.mark.parametrize("activation", ["product", "aliased_product", "relu"])
def test_finer_grids_change_only_the_controls(activation):
    model, fine = make(activation=activation), quadrature(31)
    domain = replace(model.domain, grid=fine, quadrature=lambda _: fine)
    twin = model.build(domain, **model.config.options).double()
    twin.load_state_dict(model.body.state_dict())
    error = relative_error(model.body(to_field(INPUTS, GRID)), twin(to_field(INPUTS, fine)))
    assert error < 1e-12 if activation == "product" else error > 1e-4


def test_a_wind_in_and_out_turns_as_a_vector():
    model = make(vectors=[[1, 2]], target_channels=3, target_vectors=[[1, 2]])
    rotations = random_rotations(3, 0)

    def winds(grid, coefficients):
        values = ToValues(grid, BAND, [[1, 2]]).double()(coefficients)
        outputs = model.on(grid)(values.transpose(0, 1)).detach().numpy()
        south, east = grid.tangent_axes
        return outputs[..., 1:2] * east - outputs[..., 2:] * south

    turned = winds(GRID, rotate_coefficients(INPUTS, rotations))[0]
    # The unturned answer, at the places that the rotation carries to the grid's points.
    before = winds(spherical.points(GRID.points @ rotations[0]), INPUTS)[0]
    assert abs(turned).max() > 0.01
    np.testing.assert_allclose(turned, before @ rotations[0].T, atol=1e-9)


@pytest.mark.parametrize(("axis", "odd"), [(False, []), (False, [1]), (True, [0, 2])])
def test_with_odd_channels_its_body_commutes_with_a_reflection(axis, odd):
    def mirrored(field, odd):
        """In the equator."""
        signs = torch.tensor([-1 if channel in odd else 1 for channel in range(field.shape[-1])])
        return field.unflatten(0, (6, -1)).flip(0).flatten(0, 1) * signs

    def error(body):
        field = to_field(INPUTS, GRID)
        outputs = [to_field(body(given), GRID) for given in (field, mirrored(field, odd))]
        assert outputs[0].std(dim=0).min() > 1e-4
        return relative_error(outputs[1], mirrored(outputs[0], [1, 3]))

    assert error(make(axis=axis, odd_channels=odd).body) < 1e-12
    assert error(make(axis=axis).body) > 1e-2


def test_an_odd_channel_must_exist():
    with pytest.raises(spherical.SphericalError, match="odd_channels must lie from 0 to 2"):
        make(odd_channels=[3])


def test_weights_stored_without_a_gain_take_their_products_whole():
    model = make()
    block, state = model.body.block1, model.state_dict()
    model.load_state_dict({key: value for key, value in state.items() if "gain" not in key})
    given = random_coefficients(BAND, 2, 5)
    both = torch.cat([given, block.products(block.factors(given))], dim=-1)
    torch.testing.assert_close(block(given), given + block.mix(both))


def test_the_default_rate_is_safe_on_small_batches_of_a_skewed_field():
    torch.manual_seed(0)
    field = to_field(random_coefficients(BAND, 256, 2), GRID).transpose(0, 1)
    inputs = (0.75 * field / field.std()).exp().numpy()
    model = spherical.make_model("operator", task="field", grid=GRID, band_limit=BAND, channels=2)
    history = spherical.fit(model, inputs, inputs**2 + inputs[..., ::-1], epochs=3, batch_size=8)
    assert history[-1]["loss"] < 0.55


def test_products_of_the_height_and_its_gradient():
    z = torch.tensor(GRID.points[:, 2])[:, None, None]
    fit = analysis(GRID, 2).double()
    # As a gradient part, √2 times the coefficients of z give ∇z.
    given = fit(torch.cat([z, 0 * z + 3, 2**0.5 * z, 0 * z], dim=-1))
    # z·∇z is ∇(z²/2), and degree 2 has the wavenumber √6.
    parts = 3 * z, 1 - z**2, 6**0.5 / 2 * (z**2 - 1 / 3), 0 * z, 3 * 2**0.5 * z, 0 * z
    assert relative_error(FieldProducts(1, 2, 2).double()(given), fit(torch.cat(parts, -1))) < 1e-12


@pytest.mark.parametrize(
    ("width", "batch", "lmax", "out_lmax", "options"),
    [
        (3, 7, 5, 5, {}),
        (1, 1, 4, 9, {}),
        (4, 4, 7, 2, {"rectify": True}),
        (2, 3, 4, 4, {"oversample": False}),
        (2, 2, 0, 0, {}),
    ],
)
def test_the_loop_gives_the_torch_forms_values_and_gradients(width, batch, lmax, out_lmax, options):
    layer = FieldProducts(width, lmax, out_lmax, **options)
    given = random_coefficients(lmax, batch, 4 * width).float().requires_grad_()
    fast, plain = layer(given), layer.operation().with_torch(given)
    assert "WithLoops" in type(fast.grad_fn).__name__
    assert relative_error(fast, plain) < 1e-5
    slope = torch.randn(fast.shape, generator=torch.Generator().manual_seed(0))
    found, expected = (torch.autograd.grad(result, given, slope)[0] for result in (fast, plain))
    assert relative_error(found, expected) < 1e-5


def test_a_wrong_shape_is_refused_before_the_loop():
    with pytest.raises(spherical.SphericalError, match=r"expected coefficients \(9, batch, 8\)"):
        FieldProducts(2, 2, 2)(torch.zeros(9, 3, 4))


def test_a_smooth_filter_can_be_the_laplacian():
    layer, degree = SmoothFilter(1, 1, 9, knots=3).double(), torch.tensor(degrees(9))
    with torch.no_grad():
        layer.weight[:, 0, 0] = torch.tensor([0, -90 / 4, -90])
    gains = layer(torch.ones(100, 1, 1).double()).flatten()
    torch.testing.assert_close(gains, -(degree * (degree + 1)).double())
