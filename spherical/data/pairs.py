"""Pairing each example with the targets of some time steps later."""

from dataclasses import replace

import numpy as np

from spherical.data.examples import Examples, turns
from spherical.errors import SphericalError

# Steps may differ from the usual one by this share, as months do. Any other is a gap.
STEP_TOLERANCE = 0.15


def paired(examples: Examples, lead: int) -> Examples:
    """The examples that have a successor ``lead`` steps on, each with that one's targets.

    No pair crosses a gap in time, or joins two groups, levels, members or sets of the user's.
    """
    series, times = _series(examples)
    order = np.lexsort((times, series))
    steps, same = np.diff(times[order]), np.diff(series[order]) == 0
    usual = _commonest(steps[same]) if same.any() else np.nan
    runs = np.cumsum([0, *~(same & (abs(steps - usual) <= STEP_TOLERANCE * usual))])
    starts = np.flatnonzero(runs[:-lead] == runs[lead:])
    if not len(starts):
        raise SphericalError(
            f"data.lead is {lead}, but no example has another so many steps after it. If each "
            "file is one step of one of several series, name the series in data.group"
        )
    frames = np.column_stack([order[starts], order[starts + lead], runs[starts]])
    frames = frames[np.argsort(frames[:, 0])]
    now, later = examples.take(frames[:, 0]), examples.take(frames[:, 1])
    note = (
        f"Targets are taken {lead} step(s) later. The {len(examples):,} examples lie in "
        f"{runs[-1] + 1:,} unbroken run(s), and make {len(frames):,} pairs."
    )
    changes = {"targets": later.targets, "maps": later.maps, "times": times[frames[:, 0]]}
    return replace(now, frames=frames, **changes).noting(note)  # type: ignore[arg-type]


def _series(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """A number for the series that each example belongs to, and its time as a number."""
    series = _combined(np.zeros(len(examples)), examples.splits, examples.groups)
    files = examples.origins
    if examples.times is None:
        if not examples.ordered:
            raise SphericalError("data.lead needs times, or files that are listed in their order")
        several = files is not None and turns(files).any()
        series = _combined(series, files if several else None)
        return series, turns(series).astype(float)

    elapsed = examples.times - examples.times.min()
    times = (elapsed.astype("m8[us]") if elapsed.dtype.kind in "mO" else elapsed).astype(float)
    # Examples of one file and time are its levels or members, which come in one order.
    series = _combined(series, turns(_combined(series, files, times)))
    overlap = turns(_combined(series, times)).any()
    return _combined(series, files if overlap else None), times


def _combined(*keys: np.ndarray | None) -> np.ndarray:
    """Equal numbers where all the keys are equal."""
    numbers = [np.unique(key, return_inverse=True)[1] for key in keys if key is not None]
    return np.unique(numbers, axis=1, return_inverse=True)[1].ravel()


def _commonest(steps: np.ndarray) -> float:
    """Rounding errors aside; of two equally common steps, the shorter."""
    _, firsts, counts = np.unique(np.log(steps).round(3), return_index=True, return_counts=True)
    return float(steps[firsts[counts.argmax()]])
