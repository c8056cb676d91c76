"""Transforms that are folded by all 120 symmetries, against SciPy's harmonics and dense fits."""

import pickle
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.linalg import lstsq
from scipy.special import sph_harm_y_all
from torch import nn

from spherical import SphericalError
from spherical.geometry.folded import FoldedMatrix, IcosahedralMatrix
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees, orders
from spherical.geometry.icosphere import icosphere
from spherical.geometry.orbits import orbits
from spherical.geometry.quadrature import quadrature
from spherical.geometry.transforms import analysis, resolves, synthesis, tangent_synthesis

MESH = icosphere(3)


def scipy_harmonics(grid, lmax):
    degree, order = degrees(lmax), orders(lmax)
    values = sph_harm_y_all(lmax, lmax, np.arccos(grid.points[:, 2]), grid.longitudes)
    values = values[degree, abs(order)].T * (-1.0) ** order * np.where(order, 2**0.5, 1)
    return np.where(order < 0, values.imag, values.real)


def with_face_centres(mesh):
    """Shuffled, and with the one kind of orbit that no icosphere has."""
    centres = icosphere(0).points[icosphere(0).faces].sum(axis=1)
    points = np.vstack([mesh.points, centres / np.linalg.norm(centres, axis=1, keepdims=True)])
    order = np.random.default_rng(0).permutation(len(points))
    return Grid("with centres", points[order], np.append(mesh.weights, [0.01] * 20)[order])


@pytest.mark.parametrize(
    ("grid", "lmax", "band"),
    [(MESH, 23, 23), (MESH, 2, 19), (with_face_centres(MESH), 18, 18), (icosphere(4), 20, 27)],
    ids=str,
)
def test_they_are_the_harmonics_and_their_weighted_fit(grid, lmax, band):
    table, root = scipy_harmonics(grid, band), np.sqrt(grid.weights)[:, None]
    up, down = synthesis(grid, band).double(), analysis(grid, lmax, band).double()
    assert isinstance(up, IcosahedralMatrix) and isinstance(down, IcosahedralMatrix)
    coefficients, noise = (torch.randn(count, 3, dtype=torch.float64) for count in table.T.shape)
    np.testing.assert_allclose(up(coefficients), table @ coefficients.numpy(), atol=1e-10)
    fit = lstsq(root * table, root * noise.numpy(), lapack_driver="gelsy")[0]
    np.testing.assert_allclose(down(noise), fit[: (lmax + 1) ** 2], atol=1e-11)


def test_the_blocks_have_the_condition_number_of_the_whole_fit():
    for lmax in 23, 24:
        weighted = np.sqrt(MESH.weights)[:, None] * scipy_harmonics(MESH, lmax)
        assert resolves(MESH, lmax) == (np.linalg.cond(weighted) <= 10) == (lmax == 23)


def test_only_points_and_weights_with_the_symmetry_are_folded_by_it():
    uneven = Grid("uneven", MESH.points, MESH.weights * (1 + 1e-6 * MESH.points[:, 2] ** 2))
    squashed = MESH.points * [1, 1, 1 + 1e-6]
    squashed = replace(MESH, points=squashed / np.linalg.norm(squashed, axis=1, keepdims=True))
    for grid in uneven, squashed, quadrature(41):
        assert orbits(grid) is None and isinstance(synthesis(grid, 18), FoldedMatrix)
    assert isinstance(tangent_synthesis(MESH, 18), FoldedMatrix)


def round_trip():
    return nn.Sequential(analysis(MESH, 18), synthesis(MESH, 18)), torch.randn(642, 3, 2)


def test_second_derivatives_pass_through_the_loop():
    module, field = round_trip()
    found = []
    for dtype in torch.float32, torch.float64:
        values = field.to(dtype, copy=True).requires_grad_()
        cubes = module.to(dtype)(values).pow(3).sum()
        (slope,) = torch.autograd.grad(cubes, values, create_graph=True)
        found += torch.autograd.grad(slope.square().sum(), values)
    assert (found[0] - found[1]).norm() < 1e-5 * found[1].norm()


def test_they_behave_as_any_module():
    module, field = round_trip()
    expected = module(field)
    assert not module.state_dict()
    assert module(field[:, :0]).shape == (642, 0, 2)
    assert torch.equal(pickle.loads(pickle.dumps(module))(field), expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert (module(field) - expected).norm() < 0.1 * expected.norm()
    with pytest.raises(SphericalError, match="expected 642 samples"):
        module(field[1:])
    assert module.to("meta")(field.to("meta")).shape == field.shape
    assert torch.equal(module.to_empty(device="cpu")(field), expected)


@pytest.mark.slow
def test_they_export():
    module, field = round_trip()
    program = torch.onnx.export(module.eval(), (field,), dynamic_shapes=({1: "n"},), verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    (result,) = session.run(None, {session.get_inputs()[0].name: field[:, :1].numpy()})
    np.testing.assert_allclose(result, module(field[:, :1]), atol=1e-4)
