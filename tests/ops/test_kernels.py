"""The CPU loops in float32, against torch's operators in float64, which other tests pin down."""

from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad

from spherical import SphericalError
from spherical.geometry import folded
from spherical.geometry.icosphere import icosphere
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import analysis, synthesis, tangent_analysis, tangent_synthesis
from spherical.kernels import launch
from spherical.layers import linear
from spherical.layers.attention import SoLALayer
from spherical.layers.bearings import BearingActivation
from spherical.layers.spectral import SpectralConvLayer, ZonalFilter
from tests.projects import python

pytestmark = pytest.mark.xdist_group("pipeline")
MESH = icosphere(2)
NEAR = ring_neighbourhood(MESH)


@pytest.fixture(autouse=True, scope="module")
def loops_at_every_size_on_three_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "WORK_PER_THREAD", 1)
        patch.setattr(folded, "LOOP_FROM", 1)
        patch.setattr(linear, "LOOP_FROM", 1)
        patch.setattr(torch, "get_num_threads", lambda: 3)
        yield


def assert_agree(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        assert a.shape == b.shape and (a - b).norm() <= 1e-4 * b.norm() + 1e-6


def check(layer, *shape, scale=1):
    torch.manual_seed(0)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    # Not contiguous, and neither is the gradient.
    values, found = scale * torch.randn(shape[::-1]).permute(2, 1, 0), []
    for module, dtype in (layer, torch.float32), (deepcopy(layer).double(), torch.float64):
        inputs = values.to(dtype, copy=True).requires_grad_()
        result = module(inputs)
        seed = torch.arange(result.numel()).sin().view(result.mT.shape).mT.to(dtype)
        with torch.no_grad():
            assert_agree([module(inputs)], [result])
        found.append([result, *torch.autograd.grad(result, [inputs, *module.parameters()], seed)])
        assert dtype is torch.float64 or "Mm" not in result.grad_fn.name()
    assert_agree(*found)


@given(st.integers(0, 14), st.integers(1, 200), st.sampled_from([1, 3, 16]))
def test_transforms(lmax, batch, channels):
    check(synthesis(icosphere(3), lmax), (lmax + 1) ** 2, batch, channels)
    check(analysis(icosphere(3), lmax, 14), 642, batch, channels)
    check(SpectralConvLayer(MESH, channels, 5, lmax // 2), 162, batch, channels)


@pytest.mark.parametrize("spin", [1, 2])
def test_tangent_transforms(spin):
    check(tangent_synthesis(quadrature(29), 9, spin), 200, 7, 5)
    check(tangent_analysis(quadrature(29), 9, spin), 604, 7, 5)


@given(st.integers(0, 6), st.integers(1, 40), st.integers(1, 70), st.integers(1, 70))
def test_linear_maps(lmax, batch, inputs, outputs):
    check(ZonalFilter(inputs, outputs, lmax), (lmax + 1) ** 2, batch, inputs)
    check(linear.PointwiseLinear(inputs, outputs), 1 + 10 * lmax, batch, inputs)


@pytest.mark.parametrize(
    ("variant", "heads", "channels"),
    [("linear", 16, 16), ("softmax", 2, 6), ("softmax", 2, 40), ("linear", 2, 6)],
)
def test_attention(variant, heads, channels):
    check(SoLALayer(NEAR, 5, channels, heads, variant, bias=True), 162, 4, 5)


@pytest.mark.parametrize("channels", [6, 40])
def test_softmax_survives_scores_that_would_overflow(channels):
    layer, field = SoLALayer(NEAR, 5, channels, 2), 30 * torch.randn(162, 2, 5)
    torch.testing.assert_close(
        layer(field), layer.double()(field.double()).float(), atol=0.1, rtol=0
    )


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from([(5, 3), (2, 4)]))
def test_bearing_activation(width, batch, bands):
    layer = BearingActivation(quadrature(15), width, 1, *bands)
    check(layer, (bands[0] + 1) ** 2, batch, 3 * width)


LAYERS = {
    "convolution": (lambda: SpectralConvLayer(MESH, 3, 4, 5), 162),
    "attention": (lambda: SoLALayer(NEAR, 3, 6, 2), 162),
    "bearings": (lambda: BearingActivation(quadrature(11), 1, 1, 4, 3), 25),
}


@pytest.mark.parametrize("name", LAYERS)
def test_other_kinds_of_derivative(name):
    build, rows = LAYERS[name]
    layer, values, found = build(), torch.randn(rows, 2, 3), []
    for module, inputs in (layer, values), (deepcopy(layer).double(), values.double()):
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(module(forward_ad.make_dual(inputs, inputs))).tangent
        mapped = torch.func.vmap(module)(torch.stack([inputs, -inputs]))
        inputs = inputs.clone().requires_grad_()
        result = module(inputs)
        seeds = torch.stack([result.detach(), result.detach().flip(0)])
        batched = torch.autograd.grad(result, inputs, seeds, True, is_grads_batched=True)
        (slope,) = torch.autograd.grad(result.pow(3).sum(), inputs, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), [inputs, *module.parameters()])
        found.append([tangent, mapped, *batched, *second])
    assert_agree(*found)


@pytest.mark.parametrize("name", LAYERS)
@torch.no_grad()
def test_a_wrong_shape_never_reaches_a_loop(name):
    build, rows = LAYERS[name]
    with pytest.raises(SphericalError, match=f"expected.*{rows}"):
        build()(torch.randn(rows - 1, 2, 3))
    with pytest.raises((SphericalError, RuntimeError)):
        build()(torch.randn(rows, 2, 2))


def test_tables_outlive_casts_that_would_spoil_an_index():
    layer, values = synthesis(MESH, 3), torch.randn(16, 2)
    expected = layer(values)
    assert torch.equal(layer.type(torch.float32)(values), expected)
    assert torch.equal(layer.to("meta").to_empty(device="cpu")(values), expected)


def test_an_interrupt_in_a_thread_is_raised():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        launch._in_parallel([int, interrupted])


def test_a_later_process_finds_a_loop_compiled():
    synthesis(MESH, 3)(torch.randn(16, 2))
    script = "ARGS = 0, 0, (0,) * 5, (0,) * 3, (0,) * 4;"
    script += "from spherical.geometry.folded_loop import folded_loop as loop;"
    script += "from spherical.kernels.compiler import compile_loop;"
    script += "kernel = compile_loop(loop, ()); kernel.compile(kernel.typeof_pyval(ARGS).types);"
    script += "print('hits', len(kernel.stats.cache_hits))"
    assert "hits 1" in python("-c", script)
