"""The CPU loops in float32, against torch's operators in float64, which other tests pin down."""

import os
from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spherical.geometry.icosphere import icosphere
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.layers import (
    GELU,
    BearingActivation,
    PointwiseLinear,
    SoLALayer,
    SpectralConvLayer,
    SphereNorm,
    SpinBlock,
    SpinProduct,
    ZonalFilter,
)
from spherical.layers.sequence import QuickSequential
from spherical.ops.cpu.launch import lanes
from tests.conftest import ROOT
from tests.ops.spying import loops_run
from tests.projects import python

MESH = icosphere(2)
NEAR = ring_neighbourhood(MESH)
LINEAR, SPIN = {"map", "weight"}, {"chain", "chain_gradient"}


def assert_agree(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape and (a - b).norm() <= 1e-4 * b.norm() + 1e-6


def check(loops, layer, *shape):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    # Not contiguous, and neither is the gradient.
    values, found = torch.randn(shape[::-1]).permute(2, 1, 0), []
    for module, dtype in (layer, torch.float32), (deepcopy(layer).double(), torch.float64):
        inputs = values.to(dtype, copy=True).requires_grad_()
        with loops_run() as ran:
            result = module(inputs)
            seed = torch.arange(result.numel()).sin().view(result.mT.shape).mT.to(dtype)
            gradients = torch.autograd.grad(result, [inputs, *module.parameters()], seed)
            with torch.no_grad():
                found.append([result, module(inputs), *gradients])
        assert ran == (loops if dtype is torch.float32 else set())
    assert_agree(*found)


@given(st.integers(0, 14), st.integers(1, 100), st.sampled_from([1, 3, 8]))
def test_transforms(lmax, batch, channels):
    check({"folded"}, synthesis(icosphere(3), lmax), (lmax + 1) ** 2, batch, channels)
    check({"folded"}, analysis(icosphere(3), lmax, 14), 642, batch, channels)


@given(st.integers(18, 19), st.integers(0, 18), st.integers(1, 50), st.sampled_from([1, 3]))
def test_icosahedral_transforms(band, lmax, batch, channels):
    check({"icosahedral"}, synthesis(icosphere(3), band), (band + 1) ** 2, batch, channels)
    check({"icosahedral"}, analysis(icosphere(3), lmax, band), 642, batch, channels)


@pytest.mark.parametrize("spin", [1, 2])
def test_tangent_transforms(spin):
    check({"folded"}, tangent_synthesis(quadrature(29), 9, spin), 200, 7, 5)
    check({"folded"}, tangent_analysis(quadrature(29), 9, spin), 604, 7, 5)


@given(st.integers(0, 7), st.integers(1, 70), st.sampled_from([1, 3, 16]))
def test_convolution(lmax, batch, channels):
    layer = SpectralConvLayer(MESH, channels, 5, lmax)
    check({"folded", "convolution", *LINEAR}, layer, 162, batch, channels)


@given(st.integers(0, 6), st.integers(1, 40), st.integers(1, 70), st.integers(1, 70))
def test_linear_maps(lmax, batch, inputs, outputs):
    check(LINEAR, ZonalFilter(inputs, outputs, lmax), (lmax + 1) ** 2, batch, inputs)
    check(LINEAR, PointwiseLinear(inputs, outputs, lmax % 2 == 0), 1 + 10 * lmax, batch, inputs)


@pytest.mark.parametrize(
    ("variant", "heads", "channels"),
    [("linear", 16, 16), ("softmax", 2, 6), ("softmax", 2, 104), ("linear", 2, 6)],
)
def test_attention(variant, heads, channels):
    layer = SoLALayer(NEAR, 5, channels, heads, variant, bias=True)
    name = "narrow_attention" if heads == channels else "attention"
    check({name, f"{name}_gradient"}, layer, 162, 4, 5)


@pytest.mark.parametrize("channels", [6, 104])
def test_softmax_survives_scores_that_would_overflow(channels):
    layer, field = SoLALayer(NEAR, 5, channels, 2), 30 * torch.randn(162, 2, 5)
    with loops_run() as ran:
        result = layer(field)
    assert ran == {"attention"}
    torch.testing.assert_close(result, layer.double()(field.double()).float(), atol=0.1, rtol=0)


@pytest.mark.parametrize("spin", [1, 2], ids=["spin1", "spin2"])
@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from([(5, 3), (2, 4)]))
def test_bearing_activation(spin, width, batch, bands):
    layer = BearingActivation(quadrature(15), width, spin, *bands)
    check(SPIN, layer, (bands[0] + 1) ** 2, batch, (2 * spin + 1) * width)


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from([(5, 3), (2, 4), (2, 0)]))
def test_spin_product(width, batch, bands):
    rows = (bands[0] + 1) ** 2
    check(SPIN, SpinProduct(width, *bands), rows, batch, 3 * width)
    check(SPIN | LINEAR, SpinBlock(2, width, *bands, knots=2), rows, batch, 2)


@given(st.integers(1, 7), st.sampled_from([1, 2, 7, 24, 31]), st.sampled_from([1, 3]))
def test_a_sequence_of_products(width, batch, channels):
    blocks = SpinBlock(channels, width, 5, 3, knots=3), SpinBlock(3 * width, 2, 3, 3, knots=9)
    layer = QuickSequential(*blocks, ZonalFilter(6, 19, 3, 2, True), ZonalFilter(19, 2, 3))
    check(SPIN, layer, 36, batch, channels)
    values = torch.randn(36, batch, channels)
    assert_agree([layer(values)], [torch.nn.Sequential(*layer)(values)])


@given(st.integers(1, 70), st.sampled_from([1, 5, 16]))
def test_pointwise_layers(batch, channels):
    check({"gelu"}, GELU(), 162, batch, channels)
    check({"standardise"}, SphereNorm(MESH), 162, batch, channels)


def test_gelu_is_close_everywhere():
    x = torch.cat([torch.linspace(-12, 12, 999), torch.tensor([-1e20, -1e-38, 0, 1e20, torch.nan])])
    found = []
    for values in x.clone().requires_grad_(), x.double().requires_grad_():
        result = GELU()(values)
        found.append(torch.cat([result, *torch.autograd.grad(result.sum(), values)]).float())
    torch.testing.assert_close(*found, atol=4e-7, rtol=2e-7, equal_nan=True)


def test_the_registers_are_those_of_the_chosen_cpu():
    assert lanes() in ((4,) if os.environ.get("NUMBA_CPU_NAME") == "generic" else (4, 8, 16))


@pytest.mark.process
def test_every_loop_is_right_on_a_generic_cpu():
    chosen = "convolution or softmax-2-6 or spin1 or product or pointwise or registers"
    log = python("-m", "pytest", __file__, "-k", chosen, cwd=ROOT, NUMBA_CPU_NAME="generic")
    assert "7 passed" in log
