import pytest
import torch
from torch import nn

from spherical import SphericalError, layers
from spherical.analysis.probing import random_coefficients
from spherical.geometry.quadrature import quadrature
from spherical.geometry.rotations import random_rotations, rotate_coefficients
from spherical.layers.types import COEFFICIENTS, FIELD, output_type


def own_layer(outputs):
    return type("Own", (nn.Module,), {"outputs": outputs})()


def test_types_are_followed_through_a_sequence():
    analysis, block = layers.BandAnalysis(quadrature(9), 4), layers.SpinBlock(1, 2, 4, 3, 2)
    found = output_type(nn.Sequential(nn.Tanh(), analysis, layers.GELU(), block), FIELD)
    assert (found.kind, found.band, found.spins) == ("coefficients", 3, (0, 1, 1))
    assert output_type(layers.LogPower(), found).kind == "invariant"


def test_a_users_layer_declares_its_output_with_one_word():
    assert output_type(own_layer("coefficients"), FIELD) == COEFFICIENTS
    assert output_type(own_layer("field"), COEFFICIENTS) == FIELD
    assert output_type(own_layer(16), FIELD) == FIELD
    with pytest.raises(SphericalError, match=r"Own\.outputs must be"):
        output_type(own_layer("coeffs"), FIELD)


def test_a_layer_that_is_given_the_wrong_kind_is_named():
    with pytest.raises(SphericalError, match="LogPower takes 'coefficients'"):
        output_type(layers.LogPower(), FIELD)


@pytest.mark.parametrize("spin", [1, 2])
def test_the_declared_parity_is_what_a_reflection_does(spin):
    layer = layers.BearingActivation(quadrature(59), 2, spin, 3, 3).double()
    channels, mirrors = 2 * (2 * spin + 1), -random_rotations(2, 0)
    values, signs = random_coefficients(3, 2, channels), layer.output_type.signs(channels)
    torch.testing.assert_close(
        layer(rotate_coefficients(values, mirrors) * signs),
        rotate_coefficients(layer(values), mirrors) * signs,
        atol=0.02,
        rtol=0,
    )


def test_every_layer_is_in_one_namespace():
    assert {"SoLALayer", "SpectralConvLayer", "SpinBlock"} < set(dir(layers))
    assert all(getattr(layers, name).__doc__ for name in dir(layers))
