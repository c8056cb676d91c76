import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import lebedev_rule
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from spherical import SphericalError
from spherical.geometry import folded
from spherical.geometry.frames import harmonic_frame, tangent_frame
from spherical.geometry.grid import Grid
from spherical.geometry.harmonics import degrees, harmonics, orders
from spherical.geometry.icosphere import icosphere
from spherical.geometry.quadrature import LEBEDEV_DEGREES, gauss_legendre, quadrature
from spherical.geometry.rotations import (
    icosahedral_rotations,
    random_rotations,
    rotate_coefficients,
    turns,
)
from spherical.geometry.sampling import driscoll_healy
from spherical.geometry.spin_harmonics import spin_harmonics
from spherical.geometry.transforms import (
    analysis,
    resolves,
    synthesis,
    tangent_analysis,
    tangent_synthesis,
)
from tests.gradients import harmonic_gradients

seeds = st.integers(0, 2**31)
POLES = np.array([[0.0, 0, 1], [0, 0, -1]])


def directions(seed, count=20):
    return np.concatenate([random_rotations(count, seed)[:, 0], POLES])


@pytest.mark.parametrize("rank", range(5))
def test_icosphere_is_the_convex_hull_of_its_vertices(rank):
    mesh = icosphere(rank)
    assert len(mesh) == 10 * 4**rank + 2
    assert set(map(frozenset, mesh.faces)) == set(map(frozenset, ConvexHull(mesh.points).simplices))
    assert (np.linalg.det(mesh.points[mesh.faces]) > 0).all()
    assert mesh.weights.sum() == pytest.approx(4 * np.pi, abs=1e-11)


def test_rings_hold_the_neighbours_of_neighbours():
    mesh = icosphere(2)
    near = [set(mesh.faces[(mesh.faces == i).any(axis=1)].ravel()) for i in range(len(mesh))]
    expected = sorted({(i, k) for i in range(len(mesh)) for j in near[i] for k in near[j]})
    assert mesh.ring(2).tolist() == [list(pair) for pair in expected]


@given(seeds, st.integers(0, 64))
def test_harmonics_match_scipy(seed, lmax):
    x, y, z = (points := directions(seed)).T
    order = orders(lmax)
    angles = np.arctan2(np.hypot(x, y), z)[:, None], np.arctan2(y, x)[:, None]
    values = sph_harm_y(degrees(lmax), abs(order), *angles) * (-1.0) ** order
    expected = np.where(order < 0, values.imag, values.real) * np.where(order, 2**0.5, 1)
    np.testing.assert_allclose(harmonics(points, lmax), expected, atol=1e-10)


@given(seeds)
def test_gradients_match_finite_differences(seed):
    points, axis = directions(seed), random_rotations(1, seed + 1)[0, 0]
    ahead, behind = (harmonics(points @ turns(axis, step).T, 9) for step in (1e-6, -1e-6))
    norms = np.sqrt(degrees(9) * (degrees(9) + 1))
    slopes = np.einsum("px,pxk->pk", np.cross(axis, points), harmonic_gradients(points, 9)) * norms
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("degree", [*LEBEDEV_DEGREES, 12, 24, 140])
def test_quadratures_integrate_their_degree(degree):
    grid, power = quadrature(degree), degree // 2 * 2
    assert (grid.weights > 0).all()
    integral = grid.weights @ (grid.points @ [0.36, 0.48, 0.8]) ** power
    assert integral == pytest.approx(4 * np.pi / (power + 1), rel=1e-10)


def test_the_stored_lebedev_rules_are_scipys():
    for degree in LEBEDEV_DEGREES:
        grid, (xyz, weights) = quadrature(degree), lebedev_rule(degree)
        np.testing.assert_allclose(
            np.c_[grid.points, grid.weights], np.c_[xyz.T, weights], 0, 1e-15
        )


def test_frames_are_orthonormal_on_a_quadrature():
    np.testing.assert_allclose(harmonic_frame(quadrature(14), 7).singular_values, 1, atol=1e-12)
    np.testing.assert_allclose(harmonic_frame(driscoll_healy(8), 7).singular_values, 1, atol=1e-12)
    for spin in (1, 2, 3):
        values = tangent_frame(quadrature(14), 7, spin).singular_values
        np.testing.assert_allclose(values[2 * spin**2 :], 1, atol=1e-12)


@given(seeds)
def test_spin_1_is_the_gradient_and_spin_2_the_traceless_hessian(seed):
    points = directions(seed)
    south, east = Grid("", points, np.ones(len(points))).tangent_axes
    gradients = np.einsum("px,pxk->pk", south + 1j * east, harmonic_gradients(points, 6))
    np.testing.assert_allclose(spin_harmonics(points, 6, 1), gradients, atol=1e-12)

    def curvature(bearing, step=1e-4):
        along = np.sin(step) * (np.cos(bearing) * south + np.sin(bearing) * east)
        ends = (harmonics(np.cos(step) * points + sign * along, 6) for sign in (1, -1))
        return sum(ends) / step**2

    a, b = (curvature(start) - curvature(start + np.pi / 2) for start in (0, np.pi / 4))
    degree = degrees(6)
    norms = np.sqrt((degree - 1) * degree * (degree + 1) * (degree + 2))
    np.testing.assert_allclose(spin_harmonics(points, 6, 2) * norms, a + 1j * b, atol=1e-4)


@pytest.mark.parametrize("spin", [1, 2, 3])
@pytest.mark.parametrize("grid", [quadrature(11), quadrature(29), gauss_legendre(20)])
def test_folding_keeps_tangent_transforms(grid, spin):
    frame = tangent_frame(grid, 5 if len(grid) < 100 else 9, spin)
    for make, matrix in (
        (tangent_synthesis, frame.synthesis),
        (tangent_analysis, frame.pseudo_inverse),
    ):
        module = make(grid, 5 if len(grid) < 100 else 9, spin).double()
        identity = torch.eye(matrix.shape[1], dtype=torch.float64)
        np.testing.assert_allclose(module(identity), matrix, atol=1e-12)


@given(seeds, st.integers(0, 30), st.sampled_from([1, -1]))
def test_rotating_coefficients_rotates_the_function(seed, lmax, handedness):
    locked = [np.eye(3), turns([0, 0, 1], 0.7), turns([1, 2, 0], np.pi), turns([1, 0, 0], 1e-9)]
    matrices = handedness * np.concatenate([random_rotations(3, seed), locked])
    before = torch.randn((lmax + 1) ** 2, len(matrices), 2, dtype=torch.float64)
    after, points = rotate_coefficients(before, matrices).numpy(), directions(seed)
    for index, matrix in enumerate(matrices):
        moved = harmonics(points @ matrix.T, lmax) @ after[:, index]
        np.testing.assert_allclose(
            moved, harmonics(points, lmax) @ before[:, index].numpy(), atol=1e-9
        )


def test_turns_match_scipy():
    expected = Rotation.from_rotvec(np.array([1, 2, 2]) / 3 * 0.9).as_matrix()
    np.testing.assert_allclose(turns([1, 2, 2], 0.9), expected, atol=1e-14)


def test_random_rotations_are_haar_uniform():
    matrices = random_rotations(20_000, seed=0)
    angles = Rotation.from_matrix(matrices).magnitude()
    assert stats.kstest(angles, lambda angle: (angle - np.sin(angle)) / np.pi).pvalue > 1e-3
    for entry in matrices.reshape(-1, 9).T:
        assert stats.kstest(entry, stats.uniform(-1, 2).cdf).pvalue > 1e-3


def test_sixty_distinct_rotations_permute_the_mesh():
    points, matrices = icosphere(2).points, icosahedral_rotations()
    cosines = points @ matrices @ points.T
    np.testing.assert_allclose(cosines.max(axis=-1), 1, atol=1e-13)
    np.testing.assert_allclose(np.linalg.det(matrices), 1)
    assert len(np.unique(cosines.argmax(axis=-1), axis=0)) == 60


SKEWED = Grid("skewed", icosphere(3).points @ random_rotations(1, 0)[0], icosphere(3).weights)


@pytest.mark.parametrize(
    ("grid", "lmax", "band", "is_folded"),
    [
        (icosphere(2), 6, 11, True),
        (icosphere(3), 14, 14, True),
        (icosphere(3), 1, 12, True),
        (quadrature(41), 13, 13, True),
        (gauss_legendre(40), 15, 15, True),
        (driscoll_healy(8), 5, 7, False),
        (SKEWED, 12, 12, False),
    ],
)
def test_transforms_and_gradients_match_plain_least_squares(grid, lmax, band, is_folded):
    root = np.sqrt(grid.weights)
    inverse = np.linalg.pinv(root[:, None] * harmonics(grid.points, band)) * root
    forward = analysis(grid, lmax, band)
    assert isinstance(forward, folded.FoldedMatrix) == is_folded
    cases = (
        (forward, inverse[: (lmax + 1) ** 2]),
        (synthesis(grid, lmax), harmonics(grid.points, lmax)),
    )
    for module, matrix in cases:
        values = torch.randn(matrix.shape[1], 50, 3, dtype=torch.float64, requires_grad=True)
        actual, expected = module.double()(values), torch.tensordot(torch.tensor(matrix), values, 1)
        torch.testing.assert_close(actual, expected, atol=1e-11, rtol=0)
        seed = torch.randn_like(actual)
        gradients = (torch.autograd.grad(result, values, seed) for result in (actual, expected))
        torch.testing.assert_close(*gradients, atol=1e-11, rtol=0)


def test_a_field_from_a_larger_grid_is_refused():
    with pytest.raises(SphericalError, match="expected 64 samples"):
        analysis(driscoll_healy(4), 3)(torch.zeros(100, 1))


def test_a_band_that_the_grid_cannot_resolve_is_refused():
    assert resolves(icosphere(2), 11)
    for grid, lmax in (icosphere(2), 12), (icosphere(0), 3), (quadrature(11), 6):
        with pytest.raises(SphericalError, match="cannot resolve"):
            analysis(grid, lmax)
    with pytest.raises(SphericalError, match="rank"):
        icosphere(12)


def test_rotation_is_exact_where_its_tables_are_packed():
    before, matrix = torch.randn(81**2, 1, 1, dtype=torch.float64), random_rotations(1, 0)[0]
    after, points = rotate_coefficients(before, matrix), directions(0)
    moved = harmonics(points @ matrix.T, 80) @ after.numpy().ravel()
    np.testing.assert_allclose(moved, harmonics(points, 80) @ before.numpy().ravel(), atol=1e-10)
