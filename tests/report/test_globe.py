from io import BytesIO

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from PIL import Image

from spherical.errors import SphericalError
from spherical.geometry.angles import direction
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon, panorama
from spherical.report.globe import draw, plot
from spherical.report.views import VIEWS

POLES = latlon(np.linspace(90, -90, 19), np.arange(-180, 181, 10))


def panel(values, grid, **options):
    return draw(Figure(figsize=(3, 2)).add_subplot(), values, grid, **options)


def at(image, x, y):
    pixels, (left, right, _, _) = image.get_array().filled(np.nan), image.get_extent()
    rows, columns = pixels.shape
    return pixels[int((y + 1) / 2 * rows), int((x - left) / (right - left) * columns)]


@pytest.mark.parametrize("name", VIEWS)
def test_a_views_two_directions_are_inverse(name):
    view = VIEWS[name]
    places = np.random.default_rng(0).uniform(-0.7, 0.7, (100, 2)) * (view.width, 1)
    np.testing.assert_allclose(view.places(view.directions(places)), places, atol=1e-4)


def test_the_map_is_matplotlibs_mollweide():
    from matplotlib.projections.geo import MollweideAxes

    degrees = np.random.default_rng(0).uniform(-1, 1, (50, 2)) * (180, 80)
    expected = MollweideAxes.MollweideTransform(1).transform(np.radians(degrees)) / 2**0.5
    places = VIEWS["map"].places(direction(degrees[:, 1], degrees[:, 0])[:, [1, 2, 0]])
    np.testing.assert_allclose(places, expected, atol=2e-3)


@pytest.mark.parametrize(
    "grid", [icosphere(2), healpix(16, "nested"), POLES, panorama(16)], ids=str
)
def test_north_is_up_and_east_is_right_unless_seen_from_inside(grid):
    _, east, north = grid.points.T
    assert at(panel(north, grid, view="globe"), 0.1, 0.6) == pytest.approx(0.6, abs=0.04)
    assert at(panel(east, grid, view="globe"), 0.6, 0.1) == pytest.approx(0.6, abs=0.04)
    assert at(panel(east, grid, inside=True), 1, 0) == pytest.approx(-1, abs=0.04)
    assert at(panel(east, grid, centre=(30, 90)), 0, 0) == pytest.approx(0.866, abs=0.04)


def test_cells_keep_their_values_and_interpolation_never_overshoots():
    for grid, smooth in (healpix(16), False), (icosphere(1), True):
        values = np.random.default_rng(0).random(len(grid))
        shown = panel(values, grid).get_array().compressed()
        assert np.isin(shown, values).all() != smooth
        assert values.min() <= shown.min() and shown.max() <= values.max()
    labels = np.arange(42) % 3 * 5
    assert set(panel(labels, icosphere(1)).get_array().compressed()) == {0, 5, 10}


def test_a_band_gives_the_field_between_the_points():
    grid = icosphere(1)
    image = panel(1e6 + grid.points[:, 2] ** 3, grid, view="globe", band=3)
    heights = np.linspace(-0.8, 0.8, 9)
    np.testing.assert_allclose([at(image, 0.1, z) - 1e6 for z in heights], heights**3, atol=0.015)


def test_the_centre_of_a_ring_is_found():
    grid = healpix(8)
    cosine = grid.points @ direction(-40, 170)
    ring = 7 - np.exp(-(((cosine - 0.2) / 0.1) ** 2))
    image = panel(ring, grid, view="disc", centre="auto")
    radius = np.arccos(0.2) / np.pi
    assert max(at(image, radius * x, radius * y) for x, y in [(1, 0), (-1, 0), (0, 1)]) < 6.5


@pytest.mark.parametrize("grid", [icosphere(1), healpix(16)], ids=str)
def test_missing_values_are_grey_in_the_saved_picture(grid):
    z = grid.points[:, 2]
    figure = plot(np.where(z > 0.3, -1.6375e30, z), grid, names="$x^$", units="$")
    saved = Image.open(BytesIO(figure._repr_png_())).convert("RGB")
    places = figure.axes[0].transData.transform([(-0.25, 0.68), (-0.25, -0.68)])
    north, south = (saved.getpixel((int(x), saved.height - int(y))) for x, y in places)
    assert north == (154, 154, 154) and len(set(south)) > 1


@pytest.mark.parametrize("inside", [False, True])
def test_arrows_follow_the_flow(inside):
    # A turn about the axis towards the viewer: anticlockwise, or clockwise in a mirror.
    south, east = (POLES.tangent_axes * np.cross([1, 0, 0], POLES.points)).sum(axis=-1)
    wind = np.stack([east, -south], axis=-1)
    figure = plot(wind, POLES, vectors=(0, 1), view="globe", inside=inside)
    [arrows] = [item for item in figure.axes[0].collections if isinstance(item, Quiver)]
    sign = -1 if inside else 1
    np.testing.assert_allclose([arrows.U, arrows.V], [-sign * arrows.Y, sign * arrows.X], atol=1e-3)
    assert figure.axes[0].get_title() == "speed"


def test_each_channel_gets_a_panel_and_a_colour_bar():
    values = POLES.points.reshape(19, 37, 3) * [1, 0, 1] + [0, 0, 5]
    figure = plot(values, POLES, names=["x", "flat", "z"], units=["m", "", "K"], view="disc")
    panels = [axes for axes in figure.axes if axes.images]
    assert [axes.get_title() for axes in panels] == ["x", "flat", "z"]
    assert panels[2].images[0].colorbar.ax.get_ylabel() == "K"
    assert panels[2].images[0].get_clim() == (4, 6)


def test_an_outlier_is_left_off_the_scale_and_the_bar_says_so():
    values = healpix(8).points[:, 2] + 2
    values[0] = 1000
    [image] = plot(values, healpix(8), view="globe").axes[0].images
    assert image.get_clim()[1] < 3 and image.colorbar.extend in ("max", "both")


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (np.ones(47), {}, r"\(47,\).*48 points"),
        (np.ones((2, 48, 1)), {}, "2 examples"),
        (np.ones(48), {"view": "mercator"}, "map, globe, disc"),
        (np.ones(48), {"centre": (120, 10)}, "latitude, longitude"),
        (np.ones((48, 2)), {"vectors": (1, 2)}, "channel in vectors"),
        (np.ones((48, 2)), {"names": ["a"]}, "each of 2 channels"),
    ],
)
def test_what_cannot_be_drawn_is_refused(values, options, cause):
    with pytest.raises(SphericalError, match=cause):
        plot(values, healpix(2), **options)
