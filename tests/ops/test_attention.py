"""Attention's torch form, which works in chunks."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.profiler import profile

from spherical.geometry.icosphere import icosphere
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.layers import SoLALayer
from spherical.ops import attention

NEAR = ring_neighbourhood(icosphere(1))
EXAMPLE = 42 * 17 * 6
# Two examples at a time, and then a third of one.
LIMITS = [2 * EXAMPLE, EXAMPLE // 3 + 100]


def derivatives(layer, field):
    inputs = [field.clone().requires_grad_(), *layer.parameters()]
    result = layer(inputs[0])
    first = torch.autograd.grad(result.pow(3).sum(), inputs, create_graph=True)
    second = torch.autograd.grad(first[0].square().sum(), inputs)
    with forward_ad.dual_level():
        primal, tangent = forward_ad.unpack_dual(layer(forward_ad.make_dual(field, field)))
    later = torch.autograd.grad(primal.square().sum(), inputs[1:])
    return result, first, second, tangent, later, torch.func.grad(lambda x: layer(x).sum())(field)


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("variant", ["softmax", "linear"])
def test_chunks_give_the_same_derivatives(monkeypatch, variant, limit):
    layer = SoLALayer(NEAR, 3, 6, 2, variant, bias=True).double()
    field = torch.randn(42, 3, 3, dtype=torch.float64)
    whole = derivatives(layer, field)
    monkeypatch.setattr(attention, "GATHERED_VALUES", limit)
    torch.testing.assert_close(derivatives(layer, field), whole)


@pytest.mark.parametrize("limit", LIMITS)
def test_only_the_input_is_kept_and_no_tensor_exceeds_a_chunk(monkeypatch, limit):
    monkeypatch.setattr(attention, "GATHERED_VALUES", limit)
    layer, field = SoLALayer(NEAR, 6, 6, 2).double(), torch.randn(42, 5, 6, dtype=torch.float64)
    with profile(profile_memory=True) as forward:
        result = layer(field)
    kept = sum(event.self_cpu_memory_usage for event in forward.events())
    assert kept <= result.nbytes + layer.weights.nbytes * 3
    with profile(profile_memory=True) as backward:
        result.sum().backward()
    largest = max(event.self_cpu_memory_usage for event in [*forward.events(), *backward.events()])
    assert largest <= 8 * limit
