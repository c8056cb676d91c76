import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from spherical import SphericalError
from spherical.data.distortion import distort
from spherical.data.inputs import InputSpec
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings
from spherical.geometry.harmonics import harmonics
from spherical.geometry.icosphere import icosphere
from spherical.geometry.quadrature import gauss_legendre
from spherical.geometry.rotations import random_rotations, turns
from spherical.geometry.sampling import driscoll_healy

MESH = icosphere(2)


def project(images, rotations=None, grid=MESH, **settings):
    axes = 2 if settings.get("map") == "grid" else 3
    channels = (*np.shape(images), 1, 1)[axes]
    spec = InputSpec(projection=ProjectionSettings(**settings), channels=channels)
    projection = Projection(spec, torch.float64, grid)
    return projection.signals(projection.encode(images)[:], rotations).numpy()


def plane_position(points, kind, edge):
    """Right and up from the image's centre, in units of its half-width."""
    angle, edge = np.arccos(points[:, 2].clip(-1, 1)), np.radians(edge)
    radius = angle / edge if kind == "equidistant" else np.tan(angle / 2) / np.tan(edge / 2)
    return radius * np.exp(1j * np.arctan2(points[:, 1], points[:, 0]))


@given(st.sampled_from(["equidistant", "stereographic"]), st.floats(60, 150), st.integers(0, 99))
def test_point_sampling_reproduces_a_linear_ramp(kind, edge, seed):
    row, column = np.mgrid[:20, :30]
    ramp = 2 * (column - 14.5) / 15 - 3 * (9.5 - row) / 15
    rotation = random_rotations(1, seed)
    signal = project(ramp[None], rotation, map=kind, edge_degrees=edge, sampling="point")[0, :, 0]
    where = plane_position(MESH.points @ rotation[0], kind, edge)
    inside = (abs(where.real) < 14.5 / 15) & (abs(where.imag) < 9.5 / 15)
    np.testing.assert_allclose(signal[inside], (2 * where.real - 3 * where.imag)[inside], atol=1e-7)
    assert inside.any() and not signal[abs(where.real) > 1.04].any()


def test_band_limiting_matches_an_integral_of_scipys_interpolation(digits):
    image, fine = digits[0][0], gauss_legendre(400)
    where = 14 * plane_position(fine.points, "equidistant", 130)
    values = map_coordinates(
        image / 255, [13.5 - where.imag, 13.5 + where.real], order=1, mode="grid-constant"
    )
    expected = harmonics(MESH.points, 10) @ ((values * fine.weights) @ harmonics(fine.points, 10))
    np.testing.assert_allclose(project(image[None])[0, :, 0], expected, atol=2e-3)


@pytest.mark.parametrize("sampling", ["band_limited", "point"])
def test_a_quarter_turn_about_the_pole_turns_the_image_anticlockwise(digits, sampling):
    images = digits[0][:3]
    turned = project(images, turns([0, 0, 1], np.pi / 2), sampling=sampling)
    np.testing.assert_allclose(
        turned, project(np.rot90(images, axes=(1, 2)), sampling=sampling), atol=2e-3
    )


@pytest.mark.parametrize(
    ("height", "sampling"), [(24, "band_limited"), (24, "point"), (200, "band_limited")]
)
def test_a_panorama_of_directions_gives_the_vertices(height, sampling):
    down, round_ = (np.mgrid[:height, : 2 * height] + 0.5) * np.pi / height
    panorama = np.stack(
        [np.sin(down) * np.cos(round_), np.sin(down) * np.sin(round_), np.cos(down)], -1
    )
    signal = project(panorama[None], map="equirectangular", sampling=sampling)[0]
    np.testing.assert_allclose(signal, MESH.points, atol=0.07 if sampling == "point" else 0.02)


def test_a_panorama_is_projected_to_a_high_band():
    down = (np.mgrid[:128, :256][0] + 0.5) * np.pi / 128
    grid = gauss_legendre(200)
    signal = project(np.cos(100 * down)[None], grid=grid, map="equirectangular", band_limit=100)
    expected = np.cos(100 * np.arccos(grid.points[:, 2]))
    np.testing.assert_allclose(signal[0, :, 0], expected, atol=1e-8)


def test_arrays_on_the_grid_rotate_exactly():
    rotation = random_rotations(1, 5)
    signal = project(MESH.points[None] ** 3, rotation, map="grid")[0]
    np.testing.assert_allclose(signal, (MESH.points @ rotation[0]) ** 3, atol=1e-12)


def test_blank_and_empty_inputs():
    assert not project(np.zeros((1, 28, 28), np.uint8)).any()
    assert project(np.zeros((0, 28, 28), np.uint8), np.zeros((0, 3, 3))).shape == (0, 162, 1)


@pytest.mark.parametrize(
    ("images", "rotations", "message"),
    [
        (np.zeros((28, 28)), None, "shape"),
        (np.zeros((1, 28, 28), complex), None, "real numbers"),
        (np.full((1, 28, 28), np.inf), None, "infinite"),
        (np.full((1, 28, 28), np.nan), None, "NaN"),
        (np.zeros((1, 28, 28)), np.ones((1, 3, 3)), "orthogonal"),
        (np.zeros((1, 28, 28)), random_rotations(2, 0), r"\(1, 3, 3\)"),
    ],
)
def test_bad_input_is_named(images, rotations, message):
    with pytest.raises(SphericalError, match=message):
        project(images, rotations)


def published_signal(image, rotation, skipping):
    """The published protocol, one sample at a time."""
    padded, signal = np.pad(image.astype(float), 4), []
    for colatitude, longitude in np.pi * np.mgrid[:60, :60].reshape(2, -1).T / [60, 30]:
        ring = np.sin(colatitude) * np.exp(1j * longitude)
        x, y, z = np.array([ring.real, ring.imag, np.cos(colatitude)]) @ rotation
        position = (28 * (2.001 * np.array([x, y]) / (1.001 - z) + 1.5) / 3).clip(-2, 29)
        if skipping:
            whole = position.astype(int)
            taps = [
                [(i - 1, i + 1 - p), (i + 1, p - i + 1)]
                for i, p in zip(whole, position, strict=True)
            ]
            signal.append(sum(a * b * padded[i + 4, j + 4] for i, a in taps[0] for j, b in taps[1]))
        else:
            signal.append(map_coordinates(padded, position[:, None] + 4, order=1)[0])
    return (255 * ((np.array(signal) - min(signal)) / np.ptp(signal))).astype(int)


@pytest.mark.parametrize("kind", ["s2cnn", "s2cnn_2018"])
def test_the_published_protocol(digits, kind):
    image, rotation = digits[0][0] // 2, random_rotations(1, 3)
    settings = {"grid": driscoll_healy(30), "map": kind, "sampling": "point", "quantise": True}
    signal, blank = project(np.stack([image, 0 * image]), rotation[0], **settings)[..., 0]
    expected = published_signal(image, rotation[0], skipping=kind == "s2cnn_2018")
    assert expected.max() == 255 and not blank.any()
    # Rounding can tip a value that is just about whole.
    assert (
        abs(255 * signal - expected).max() < 1.01
        and np.isclose(255 * signal, expected).mean() > 0.999
    )


@pytest.mark.parametrize(("kind", "lopsided"), [("s2cnn", False), ("s2cnn_2018", True)])
def test_only_the_old_sampler_shows_which_way_is_up(kind, lopsided):
    dot, grid = np.zeros((1, 28, 28)), gauss_legendre(300)
    dot[0, 14, 14] = 1
    mass = project(dot, grid=grid, map=kind, sampling="point")[0, :, 0] * grid.weights
    across = grid.points[:, 0] - np.average(grid.points[:, 0], weights=mass)
    skew = np.average(across**3, weights=mass) / np.average(across**2, weights=mass) ** 1.5
    assert abs(skew) > 0.5 if lopsided else abs(skew) < 1e-3


def test_distortion_is_seeded_and_grows_with_its_strength(digits):
    images = torch.tensor(digits[0][:50, ..., None] / 255)
    none, weak, strong, again = (
        distort(images, s, np.random.default_rng(0)) for s in (0, 0.3, 1, 1)
    )
    torch.testing.assert_close(none, images)
    assert torch.equal(strong, again) and 0 <= strong.min() < strong.max() <= 1
    assert 2 * (weak - images).norm() < (strong - images).norm()
    assert float(strong.sum()) == pytest.approx(float(images.sum()), rel=0.1)
