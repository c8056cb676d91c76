"""Drawing a field on any grid, as a globe or a map of the whole sphere."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from spherical.data.fields.file import layout
from spherical.data.values import as_inputs, as_values
from spherical.errors import SphericalError
from spherical.geometry.angles import angles, direction
from spherical.geometry.grid import Grid, pieces
from spherical.limits import require_range
from spherical.report.lookup import harmonic, linear, middle
from spherical.report.plotting import STYLE
from spherical.report.views import VIEWS, View, frame

Centre = tuple[float, float] | Literal["auto"]
MISSING_COLOUR = "#9a9a9a"
HALO = withStroke(linewidth=1.5, foreground="white", alpha=0.7)
MAX_PANELS = 24
# A grid with fewer points than this is drawn smoothly, since its cells would hide the field.
COARSE_POINTS = 3000
# The share of the values, at each end, that is left off the colour scale if it lies far out.
OUTLIERS = 0.005
# Those ends are judged from at most so many values.
SCALE_SAMPLE = 2**20
# Pixels between arrows, which is also the length of a fast one.
ARROW_SPACING = 20


class Picture(Figure):
    """A figure that a notebook shows although pyplot, which keeps figures alive, never saw it."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def plot(
    values: ArrayLike,
    grid: Grid,
    *,
    view: Literal["map", "globe", "disc"] = "map",
    centre: Centre = (0, 0),
    vectors: ArrayLike | None = None,
    names: str | Sequence[str] | None = None,
    units: str | Sequence[str] | None = None,
    title: str | None = None,
    inside: bool = False,
    smooth: bool | None = None,
    band: int | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw a field, with a panel and a colour bar for each channel. Missing values are grey.

    Args:
        values: One example, ``(points,)`` or ``(points, channels)``.
        grid: Where the values lie.
        view: ``"map"`` shows the whole sphere with true areas (Mollweide's projection),
            ``"globe"`` the half about the centre, and ``"disc"`` the whole sphere with true
            distances from the centre.
        centre: The latitude and longitude of the middle of the view, in degrees. ``"auto"``
            centres each panel on what stands out from its background.
        vectors: Arrows to draw on each panel: the numbers of the east and the north channel,
            such as ``(1, 2)``, or an array ``(points, 2)`` of those components. Such channels get
            no panel of their own; if there are no others, the colours show the speed.
        names: A heading for each channel.
        units: A label for each channel's colour bar.
        title: A heading for the figure.
        inside: Look from inside the sphere, with east to the left, as sky maps do.
        smooth: Interpolate between the points, in place of drawing each point's cell. By default
            this is done on grids of fewer than 3,000 points, unless the values are whole numbers.
        band: Draw the harmonics up to this degree that fit the values best.
        cmap: A matplotlib colour map. By default it diverges if the values straddle zero.
        vmin: The low end of the colour scale. By default a few outliers may lie beyond either
            end, and the colour bar is then pointed there.
        vmax: The high end of the colour scale.

    Returns:
        The matplotlib figure, which shows in a notebook and saves with ``savefig``.
    """
    field = _one_example(values, grid)
    headings, labels = (_for_each(texts, field.shape[1]) for texts in (names, units))
    panels = [*zip(field.T, headings, labels, strict=True)]
    arrow_units = ""
    if vectors is not None and np.shape(vectors) == (2,):
        pair = np.asarray(vectors).tolist()
        for channel in pair:
            require_range("each channel in vectors", channel, 0, len(panels) - 1)
        vectors, arrow_units = field[:, pair], labels[pair[0]]
        speed = np.hypot(*vectors.T), "speed", arrow_units
        panels = [panel for channel, panel in enumerate(panels) if channel not in pair] or [speed]
    require_range("the number of channels to draw", len(panels), 1, MAX_PANELS)

    width = _view(view).width
    columns = min(len(panels), 3) if width == 1 else 1 + (len(panels) > 1)
    rows, height = ceil(len(panels) / columns), 3.4 if len(panels) == 1 else 2.3
    with matplotlib.rc_context(STYLE):
        size = columns * (width * height + 1.2), rows * (height + 0.45) + 0.3 * bool(title)
        figure = Picture(figsize=size, layout="constrained")
        for number, (channel, heading, label) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, number)
            image = draw(
                axes, channel, grid, view=view, centre=centre, vectors=vectors, inside=inside,
                smooth=smooth, band=band, cmap=cmap, vmin=vmin, vmax=vmax, graticule=True,
                arrow_units=arrow_units,
            )  # fmt: skip
            axes.set_title(heading)
            if not np.isnan(channel).all():
                low, high = image.get_clim()
                beyond = int(np.nanmin(channel) < low) + 2 * int(np.nanmax(channel) > high)
                extend = ("neither", "min", "max", "both")[beyond]
                bar = figure.colorbar(image, shrink=0.75, pad=0.03, extend=extend, label=label)
                bar.outline.set_linewidth(0.5)
        if title:
            figure.suptitle(title)
    return figure


def draw(
    axes: Axes,
    values: ArrayLike,
    grid: Grid,
    *,
    view: str = "map",
    centre: Centre = (0, 0),
    vectors: ArrayLike | None = None,
    arrow_units: str = "",
    inside: bool = False,
    smooth: bool | None = None,
    band: int | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    graticule: bool = False,
) -> AxesImage:
    """Draw one channel on ``axes``, and return the image, from which a colour bar can be made.

    The arguments are those of `plot`, but ``vectors`` must be an array. ``graticule`` adds
    parallels and meridians.
    """
    field = _one_example(values, grid)
    require_range("the number of channels on one panel", field.shape[1], 1, 1)
    field, projection = field[:, 0], _view(view)
    viewer = frame(*_centre(centre, field, grid), inside)
    known = field[~np.isnan(field)]
    if smooth is None:
        smooth = len(grid) < COARSE_POINTS and not _whole(known)

    width = projection.width
    height = int(np.clip(1.25 * _height(axes, projection), 64, 720))
    places = _lattice(width, 2 / height).reshape(-1, 2)
    # A margin past the rim leaves the smooth edge to the clip path.
    shown = np.hypot(*(places / (width, 1)).T) < 1 + 6 / height
    directions = projection.directions(places[shown]) @ viewer
    pixels = np.full(len(places), np.nan)
    pixels[shown] = cells = field[grid.nearest(directions)]
    if len(known) and (smooth or band is not None):
        between = (
            linear(field, grid, directions)
            if band is None
            else harmonic(field, grid, directions, band)
        )
        pixels[shown] = np.where(np.isnan(cells + between), cells, between)

    low, high, colours = _scale(known, vmin, vmax)
    image = axes.imshow(
        pixels.reshape(height, -1),
        matplotlib.colormaps.get_cmap(cmap or colours).with_extremes(bad=MISSING_COLOUR),
        vmin=low,
        vmax=high,
        origin="lower",
        extent=(-width, width, -1, 1),
        interpolation="nearest",
    )
    rim = axes.add_patch(Ellipse((0, 0), 2 * width, 2, fill=False, lw=0.6, color="0.25"))
    image.set_clip_path(rim)
    if graticule:
        _graticule(axes, projection, viewer, numbered=height > 200)
    if vectors is not None:
        _arrows(axes, projection, viewer, grid, _one_example(vectors, grid), arrow_units)
    limits = np.array([-1.01, 1.01])
    axes.set(xlim=width * limits, ylim=limits, xticks=[], yticks=[], frame_on=False)
    return image


def _one_example(values: ArrayLike, grid: Grid) -> np.ndarray:
    """``(points, channels)``, as floats."""
    array = as_inputs(values)
    count, points, channels = layout(array.shape, grid)
    if count != 1:
        raise SphericalError(f"these are {count} examples; draw one, such as values[0]")
    precision = np.result_type(array.dtype, np.float32) if array.dtype.kind == "f" else float
    return as_values(np.ma.asarray(array[:], precision)).reshape(points, channels)


def _for_each(texts: str | Sequence[str] | None, channels: int) -> list[str]:
    if texts is None or isinstance(texts, str):
        return [texts or ""] * channels
    if len(texts) != channels:
        raise SphericalError(f"{[*texts]} are not one for each of {channels} channels")
    return [*texts]


def _view(name: str) -> View:
    if name not in VIEWS:
        raise SphericalError(f"the view must be one of {', '.join(VIEWS)}, not {name!r}")
    return VIEWS[name]


def _centre(centre: Centre, field: np.ndarray, grid: Grid) -> tuple[float, float]:
    if isinstance(centre, str) and centre == "auto":
        return middle(field, grid)
    if np.shape(centre) != (2,) or not abs(centre[0]) <= 90:
        raise SphericalError(f"the centre must be (latitude, longitude) or 'auto', not {centre!r}")
    return centre


def _scale(known: np.ndarray, vmin: float | None, vmax: float | None) -> tuple[float, float, str]:
    """The ends of the colour scale, and the colour map that suits them."""
    if not len(known):
        return 0, 1, "viridis"
    few = len(known) <= SCALE_SAMPLE
    sample = known if few else np.random.default_rng(0).choice(known, SCALE_SAMPLE)
    low, high = np.quantile(sample, [OUTLIERS, 1 - OUTLIERS])
    if low == high or np.ptp(known) < 1.5 * (high - low) or _whole(known):
        low, high = known.min(), known.max()
    low, high = float(low), float(high)
    if min(-low, high) > (high - low) / 4:
        low, high = -max(-low, high), max(-low, high)
    low, high = low if vmin is None else vmin, high if vmax is None else vmax
    return low, high, "RdBu_r" if low == -high != 0 else "viridis"


def _whole(values: np.ndarray) -> bool:
    return all(np.array_equal(values[rows], np.floor(values[rows])) for rows in pieces(len(values)))


def _height(axes: Axes, view: View) -> float:
    """Of the drawing, in pixels."""
    return min(axes.bbox.height, axes.bbox.width / view.width)


def _lattice(width: int, step: float) -> np.ndarray:
    """The centres ``(rows, columns, 2)`` of squares that cover the page."""
    rows = round(2 / step)
    across, up = ((np.arange(count) + 0.5 - count / 2) * step for count in (width * rows, rows))
    return np.stack(np.meshgrid(across, up), axis=-1)


def _graticule(axes: Axes, view: View, viewer: np.ndarray, numbered: bool) -> None:
    """Parallels every 30° and meridians every 60°, numbered where they pass the centre."""
    along = np.linspace(-90, 90, 721)
    parallels, meridians = np.arange(-60, 90, 30), np.arange(-120, 240, 60)
    for line in (*direction(parallels[:, None], 2 * along), *direction(along, meridians[:, None])):
        places = view.places(line @ viewer.T)
        places[1:][np.hypot(*np.diff(places, axis=0).T) > 0.1] = np.nan
        axes.plot(*places.T, color="0.45", alpha=0.45, lw=0.5)
    latitude, longitude = angles(viewer[2])
    row, column = 30 * round(latitude / 90), 60 * round(longitude / 60) + 30
    marks = [(parallel, column, parallel, "NS") for parallel in parallels if parallel]
    marks += [(row, meridian, meridian, "EW") for meridian in meridians]
    for up, around, number, signs in marks if numbered else []:
        [[x, y]] = view.places(direction([up], around) @ viewer.T)
        if np.hypot(x / view.width, y) < 0.93:
            text = f"{abs(number)}°{signs[int(number < 0)] if number % 180 else ''}"
            axes.text(x, y, text, ha="center", va="center", size=6.5, path_effects=[HALO])


def _arrows(
    axes: Axes, view: View, viewer: np.ndarray, grid: Grid, vectors: np.ndarray, units: str
) -> None:
    """Each points where the flow goes on the page, and its length gives the speed alone."""
    if vectors.shape[1] != 2:
        raise SphericalError(f"vectors need an east and a north component, not {vectors.shape[1]}")
    spacing = min(0.25, 2 * ARROW_SPACING / _height(axes, view))
    lattice = _lattice(view.width, spacing).reshape(-1, 2)
    lattice = lattice[np.hypot(*(lattice / (view.width, 1)).T) < 0.96]
    chosen = np.unique(grid.nearest(view.directions(lattice) @ viewer))
    (east, north), (southwards, eastwards) = (
        vectors[chosen].T.astype(float),
        grid.tangent_axes[:, chosen],
    )
    speed, starts = np.hypot(east, north), grid.at(chosen)
    with np.errstate(invalid="ignore"):
        headings = (east[:, None] * eastwards - north[:, None] * southwards) / speed[:, None]
    places = view.places(starts @ viewer.T)
    steps = view.places((starts + 1e-5 * headings) @ viewer.T) - places
    lengths = np.hypot(*steps.T)
    # This leaves out what is missing, still, hidden or about to leap to the far rim.
    if not (kept := (lengths > 0) & (lengths < 0.01)).any():
        return
    usual = float(f"{np.quantile(speed[kept], 0.9):.1g}")
    arrows = axes.quiver(
        *places[kept].T, *(steps[kept].T * speed[kept] / lengths[kept]),
        angles="xy", scale_units="xy", scale=usual / spacing, units="inches", width=0.016,
        pivot="mid", color="black", edgecolor="white", linewidth=0.25,
    )  # fmt: skip
    axes.quiverkey(
        arrows,
        0.96,
        0.02,
        usual,
        f"{usual:g} {units}",
        labelpos="W",
        labelsep=0.05,
        fontproperties={"size": 7},
    )
