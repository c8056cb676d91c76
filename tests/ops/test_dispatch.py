"""Whatever a loop cannot serve gets the same answer from torch's operators.

These tests also pin each of torch's private names that we use.
"""

import sys
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrize, prune
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.flop_counter import FlopCounterMode

from spherical import SphericalError, layers
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import synthesis
from spherical.layers.sequence import QuickSequential
from spherical.ops import torch_private
from tests.ops.spying import loops_run
from tests.ops.test_loops import MESH, NEAR, assert_agree

LAYERS = {
    "convolution": (lambda: layers.SpectralConvLayer(MESH, 3, 4, 5), 162),
    "attention": (lambda: layers.SoLALayer(NEAR, 3, 6, 2), 162),
    "bearings": (lambda: layers.BearingActivation(quadrature(11), 1, 1, 4, 3), 25),
    "block": (lambda: layers.SpinBlock(3, 2, 4, 3, knots=2), 25),
    "sequence": (
        lambda: QuickSequential(layers.SpinBlock(3, 2, 4, 3, 2), layers.ZonalFilter(6, 2, 3)),
        25,
    ),
    "pointwise": (lambda: layers.PointwiseLinear(3, 4), 162),
}


@pytest.fixture(params=LAYERS)
def case(request):
    build, rows = LAYERS[request.param]
    return build(), torch.randn(rows, 2, 3)


def test_other_kinds_of_derivative(case):
    (layer, values), found = case, []
    for module, inputs in (layer, values), (deepcopy(layer).double(), values.double()):
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(module(forward_ad.make_dual(inputs, inputs))).tangent
        mapped = torch.func.vmap(module)(torch.stack([inputs, -inputs]))
        # The layer's own input is then a plain tensor.
        constant = torch.func.grad(lambda x, f=module, y=inputs: (x * f(y)).sum())(inputs[0, 0, 0])
        inputs = inputs.clone().requires_grad_()
        result = module(inputs)
        seeds = torch.stack([result.detach(), result.detach().flip(0)])
        batched = torch.autograd.grad(result, inputs, seeds, True, is_grads_batched=True)
        (slope,) = torch.autograd.grad(result.pow(3).sum(), inputs, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), [inputs, *module.parameters()])
        found.append([tangent, mapped, constant, *batched, *second])
    assert_agree(*found)


@pytest.mark.parametrize("gradients", [False, True])
def test_tensors_that_are_not_plain(case, gradients):
    layer, values = case
    with torch.set_grad_enabled(gradients):
        with loops_run() as ran:
            pair = layer(TwoTensor(values, -values))
        assert not ran
        # Contiguous, but with a sign that is only a flag.
        negated = layer(torch._neg_view(values))
        assert_agree([pair.a, pair.b, negated], [layer(values), layer(-values), layer(-values)])


def test_a_counter_sees_the_arithmetic(case):
    layer, values = case
    with FlopCounterMode(display=False) as counter, loops_run() as ran:
        layer(values)
    assert counter.get_total_flops() > 0 and not ran


def test_autocast_gives_the_same_precision_at_every_size():
    with torch.autocast("cpu", torch.bfloat16):
        assert layers.PointwiseLinear(3, 4)(torch.randn(162, 2, 3)).dtype is torch.bfloat16


def test_the_profiler_names_a_loop():
    with torch.profiler.profile() as profile:
        synthesis(MESH, 3)(torch.randn(16, 2))
    assert "spherical::folded_product" in {event.name for event in profile.events()}


@torch.no_grad()
def test_a_wrong_shape_never_reaches_a_loop(case):
    layer, values = case
    with pytest.raises(SphericalError, match=r"expected.*3"):
        layer(values[..., :2])
    if not isinstance(layer, nn.Linear):
        with pytest.raises(SphericalError, match=f"expected.*{len(values)}"):
            layer(values[1:])


@pytest.mark.parametrize("name", ["convolution", "block", "sequence"])
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_hooks_on_each_child_fire(name, kind):
    build, rows = LAYERS[name]
    layer, values = build(), torch.randn(rows, 2, 3, requires_grad=True)
    expected = layer(values)
    for child in layer.modules():
        if not isinstance(child, nn.ModuleList):
            calls = []
            with (
                getattr(child, f"register_{kind}_hook")(lambda *_, calls=calls: calls.append(1)),
                torch.set_grad_enabled("backward" in kind),
            ):
                result = layer(values)
                if result.requires_grad:
                    result.sum().backward()
            assert calls == [1]
            assert_agree([result], [expected])


@torch.no_grad()
def test_global_hooks_see_the_children():
    layer, seen = LAYERS["convolution"][0](), []
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        layer(torch.randn(162, 2, 3))
    assert seen == [layer.analysis, layer.filter, layer.synthesis, layer]


@torch.no_grad()
def test_a_child_that_was_replaced_is_called():
    class Doubled(layers.ZonalFilter):
        def forward(self, coefficients):
            return 2 * super().forward(coefficients)

    layer, values = LAYERS["convolution"][0](), torch.randn(162, 2, 3)
    expected, weights = 2 * layer(values), layer.state_dict()
    layer.filter = Doubled(3, 4, 5)
    layer.load_state_dict(weights)
    assert_agree([layer(values)], [expected])


@torch.no_grad()
def test_a_sequence_follows_every_edit():
    first, second = layers.SpinBlock(3, 2, 4, 3, 2), layers.SpinBlock(6, 2, 3, 3, 2)
    layer, values = QuickSequential(first, second), torch.randn(25, 2, 3)
    transposed = nn.Parameter(torch.randn(1, 6, 6).mT)
    edits = [
        lambda: first.filter.weight.data.mul_(2),
        lambda: setattr(second.filter, "weight", transposed),
        lambda: prune.l1_unstructured(first.filter, "gain", 0.5),
        lambda: parametrize.register_parametrization(second, "bias", nn.Sigmoid()),
        lambda: setattr(second.activation, "forward", lambda values, bias: values),
        lambda: layer.insert(1, nn.Tanh()),
    ]
    for edit in edits:
        before = layer(values)
        edit()
        assert_agree([layer(values)], [nn.Sequential(*layer)(values)])
        assert not layer(values).allclose(before, atol=1e-3)


def test_tables_outlive_casts_that_would_spoil_an_index():
    layer, values = synthesis(MESH, 3), torch.randn(16, 2)
    expected = layer(values)
    assert torch.equal(layer.type(torch.float32)(values), expected)
    assert torch.equal(layer.to("meta").to_empty(device="cpu")(values), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="only there does torch use GNU OpenMP")
def test_torchs_own_threads_are_found():
    assert torch_private.openmp_team() is not None
