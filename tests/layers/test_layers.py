from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from spherical import SphericalError
from spherical.analysis.lens import zonal_profile
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.geometry.folded import FoldedMatrix
from spherical.geometry.harmonics import degrees, harmonics
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon
from spherical.geometry.neighbourhoods import ring_neighbourhood
from spherical.geometry.quadrature import gauss_legendre, quadrature
from spherical.geometry.sampling import driscoll_healy
from spherical.layers.activation import OversampledActivation
from spherical.layers.attention import SoLALayer
from spherical.layers.bearings import BearingActivation
from spherical.layers.linear import PointwiseLinear
from spherical.layers.magnifier import Magnifier
from spherical.layers.spectral import SpectralConvLayer, ZonalFilter
from spherical.layers.spin import SpinBlock, SpinProduct
from tests.gradients import harmonic_gradients

MESH = icosphere(2)


def test_spectral_convolution_is_an_integral_against_a_zonal_kernel():
    grid = quadrature(17)
    layer = SpectralConvLayer(grid, 1, 1, lmax=4, band_limit=8).double()
    field = to_field(random_coefficients(8, 3, 1), grid)
    angles = np.arccos((grid.points @ grid.points.T).clip(-1, 1))
    (kernel,) = zonal_profile(layer.filter.weight.detach()[:, 0].numpy(), angles)
    torch.testing.assert_close(
        layer(field), torch.tensordot(torch.tensor(kernel * grid.weights), field, 1)
    )


@given(
    st.integers(0, 9), st.sampled_from([1, 5, 70]), st.none() | st.integers(1, 12), st.booleans()
)
def test_a_zonal_filter_uses_one_matrix_for_each_degree(lmax, width, knots, separable):
    layer = ZonalFilter(width, width + 1, lmax, knots, separable).double()
    values = random_coefficients(lmax, 2, width)
    expected = torch.einsum("kbi,kio->kbo", values, layer.spectrum()[degrees(lmax)])
    torch.testing.assert_close(layer(values), expected)


def test_knots_are_joined_by_straight_lines():
    layer = ZonalFilter(1, 1, lmax=4, knots=3)
    layer.weight.data = torch.tensor([0.0, 2.0, -2.0]).view(3, 1, 1)
    assert layer.spectrum().flatten().tolist() == [0, 1, 2, 0, -2]


def brute_force_attention(layer, neighbourhood, field, lifted):
    """The score for every pair of points, from the card's formula or from the 4D lift."""
    u = torch.tensor(neighbourhood.grid.points)
    weights = torch.zeros(len(u), len(u), dtype=torch.float64)
    weights[tuple(neighbourhood.pairs.T)] = torch.tensor(neighbourhood.weights)
    mapped = torch.einsum("pbi,sio->spbo", field, layer.qkv) + layer.bias[:, None]
    q, k, v = mapped.unflatten(-1, (layer.heads, layer.width)).mT
    if layer.variant == "linear":
        q, k = functional.elu(q) + 1, functional.elu(k) + 1
    w = layer.w / neighbourhood.cosine_std
    b = layer.b - w * neighbourhood.cosine_mean
    if lifted:
        ones = u.new_ones(len(u), 1)
        q = torch.einsum("pbdh,px->pbdxh", q, torch.cat([b * ones, w * u], 1)).flatten(2, 3)
        k = torch.einsum("pbdh,px->pbdxh", k, torch.cat([ones, u], 1)).flatten(2, 3)
    scores = torch.einsum("ibdh,jbdh->bhij", q, k) / layer.width**0.5
    scores = scores if lifted else scores * (b + w * u @ u.T)
    if layer.variant == "softmax":
        attention = (scores + weights.log()).softmax(dim=-1)
    else:
        attention = scores * weights
    return torch.einsum("bhij,jbdh->ibhd", attention, v).flatten(2)


@pytest.mark.parametrize("variant", ["softmax", "linear"])
@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize(
    ("heads", "rings", "taper"), [(1, 2, True), (4, 2, False), (16, 2, True), (16, 1, True)]
)
def test_attention_and_its_gradients_match_brute_force(variant, lifted, heads, rings, taper):
    neighbourhood = ring_neighbourhood(MESH, rings, taper)
    layer = SoLALayer(neighbourhood, 3, 16, heads, variant, bias=True).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    field = torch.randn(len(MESH), 2, 3, dtype=torch.float64, requires_grad=True)
    results = layer(field), brute_force_attention(layer, neighbourhood, field, lifted)
    torch.testing.assert_close(*results)
    seed = torch.randn_like(results[0])
    torch.testing.assert_close(
        *(torch.autograd.grad(r, [field, *layer.parameters()], seed) for r in results)
    )


def test_local_attention_widens_to_ordinary_attention():
    layer = SoLALayer(ring_neighbourhood(icosphere(1), rings=9, taper=False), 4, 4).double()
    field = torch.randn(42, 3, 4, dtype=torch.float64)
    q, k, v = (field.transpose(0, 1) @ weight for weight in layer.qkv)
    expected = functional.scaled_dot_product_attention(q, k, v)
    torch.testing.assert_close(layer(field).transpose(0, 1), expected)


def test_the_taper_is_round_and_covers_the_two_ring():
    neighbourhood = ring_neighbourhood(MESH)
    assert neighbourhood.pairs.tolist() == MESH.ring(2).tolist()
    centre, neighbour = neighbourhood.pairs.T
    density = (neighbourhood.weights / MESH.weights[neighbour])[centre == 100]
    assert (np.diff(density[np.argsort(neighbourhood.closeness[centre == 100])]) > -1e-12).all()


def test_a_neighbourhood_that_would_be_empty_is_refused():
    with pytest.raises(SphericalError, match="too small for the bandwidth-2"):
        ring_neighbourhood(MESH, grid=driscoll_healy(2))


def test_heads_must_divide_the_channels():
    with pytest.raises(SphericalError, match="3 heads do not divide 8"):
        SoLALayer(ring_neighbourhood(MESH), 1, 8, heads=3)


def test_spin_product_matches_products_of_cartesian_vectors():
    grid, values = gauss_legendre(30), random_coefficients(4, 2, 3)
    scalars, gradients = harmonics(grid.points, 4), harmonic_gradients(grid.points, 4)
    curls = np.cross(grid.points[..., None], gradients, axis=1)
    a, b, c = values.numpy().transpose(2, 0, 1)
    h, v = scalars @ a, gradients @ b + curls @ c
    quadratic = [
        np.einsum("p,pk,pb->kb", grid.weights, scalars, h**2 + (v**2).sum(axis=1)),
        *(np.einsum("p,pxk,pxb,pb->kb", grid.weights, basis, v, h) for basis in (gradients, curls)),
    ]
    expected = values + torch.tensor(np.stack(quadratic, axis=-1)) / 2
    torch.testing.assert_close(
        SpinProduct(1, 4, 3).double()(values), expected[:16], atol=1e-12, rtol=0
    )


LAYERS = {
    "dense": (lambda: SpectralConvLayer(MESH, 3, 4, 5), 162),
    "folded": (lambda: SpectralConvLayer(icosphere(3), 3, 4, 12), 642),
    "softmax": (lambda: SoLALayer(ring_neighbourhood(MESH), 3, 6, 2), 162),
    "linear": (lambda: SoLALayer(ring_neighbourhood(MESH), 3, 4, 4, "linear"), 162),
    "oversampled": (lambda: OversampledActivation(torch.tanh, 4), 25),
    "bearings": (lambda: BearingActivation(quadrature(11), 1, 1, 4, 3), 25),
    "magnifier": (lambda: Magnifier(4, 3, zoom=2), 25),
    "pointwise": (lambda: PointwiseLinear(3, 4), 162),
    "product": (lambda: SpinProduct(1, 4, 5), 25),
    "spin": (lambda: SpinBlock(3, 2, 4, 3, knots=2), 25),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_ordinary_modules(name):
    build, rows = LAYERS[name]
    layer, values = build(), torch.randn(rows, 2, 3, requires_grad=True)
    expected = layer(values)
    torch.testing.assert_close(
        deepcopy(layer).double()(values.double()).float(), expected, atol=1e-4, rtol=1e-4
    )
    assert layer(values[:, :0]).shape == expected[:, :0].shape
    assert deepcopy(layer).to("meta")(values.to("meta")).shape == expected.shape


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_layers_run_under_autocast(name, dtype):
    build, rows = LAYERS[name]
    layer, values = build(), torch.randn(rows, 2, 3).to(dtype).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        result = layer(values)
    assert relative_error(result.detach().float(), layer(values.float()).detach()) < 0.05
    assert torch.autograd.grad(result.sum(), values)[0].isfinite().all()


@pytest.mark.slow
def test_layers_compile_to_one_graph():
    layers = [build() for build, _ in LAYERS.values()]
    values = [torch.randn(rows, 2, 3) for _, rows in LAYERS.values()]

    def run(inputs):
        return [layer(x) for layer, x in zip(layers, inputs, strict=True)]

    compiled = torch.compile(run, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(values), run(values), atol=1e-4, rtol=1e-4)


def test_layers_take_transforms_that_do_not_fold():
    grid = latlon(np.linspace(-88, 88, 45), np.arange(81) * 360 / 81)
    values = random_coefficients(20, 1, 3)
    results = [
        BearingActivation(points, 1, 1, 20, 2)(values.float()) for points in (grid, quadrature(89))
    ]
    assert relative_error(*(result.detach() for result in results)) < 0.02
    layer = SpectralConvLayer(grid, 3, 2, 20)
    assert not isinstance(layer.analysis, FoldedMatrix)
    with torch.no_grad():
        expected = to_field(layer.filter(values.float()), grid)
        assert relative_error(layer(to_field(values, grid).float()), expected) < 1e-4
