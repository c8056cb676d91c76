"""What all the pictures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from spherical.files import replacing

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    # A fixed place spares each layout a search for what lies above the panel.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Class names are users' text, dollar signs included.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


@contextmanager
def picture(
    path: Path,
    rows: int = 1,
    columns: int = 1,
    panel: tuple[float, float] = (4.4, 3.2),
    **shared: Any,
) -> Iterator[Any]:
    """Yield a ``(rows, columns)`` array of axes, then save the figure as a PNG."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((columns * panel[0], rows * panel[1]), 100, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **shared)
        with replacing(path) as scratch:
            # `savefig` would draw everything twice.
            FigureCanvasAgg(figure).print_png(scratch, metadata={"Software": None})


def log_scale(axes: Any, which: str = "y") -> None:
    """A logarithmic axis with plain labels, since mathtext is off."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(numticks=6))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def short(name: str, width: int = 14) -> str:
    r"""A user's name for something, as one line that fits a small panel.

    >>> short("two\nlines"), short("a name that goes on")
    ('two lines', 'a name that g…')
    """
    line = "".join(letter if letter.isprintable() else " " for letter in name)
    return line if len(line) <= width else f"{line[: width - 1]}…"
