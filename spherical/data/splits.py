"""Dividing examples into training, validation and test sets, with no leak between them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spherical.data.examples import SPLITS, Examples, listed, turns
from spherical.data.settings import DataSettings
from spherical.errors import SphericalError


class Division(NamedTuple):
    rows: dict[str, np.ndarray]
    words: str


class Splitter:
    """``limited`` picks the rows to read, and ``divide`` splits them once copies are known."""

    def __init__(self, settings: DataSettings, by_class: bool = True) -> None:
        self.by_class = by_class
        self.settings, self.generator = settings, np.random.default_rng(settings.seed)

    def limited(self, examples: Examples) -> Examples:
        """At most `limit` examples of each of the user's own sets, with every class among them."""
        limit, labels, kept = self.settings.limit, self._labels(examples), []
        for split in SPLITS:
            shuffled = self.generator.permutation(examples.rows_of(split))
            turn = turns(labels[shuffled])
            if limit and (classes := np.count_nonzero(turn == 0)) > limit:
                raise SphericalError(f"data.limit is {limit}, too few for {classes} classes")
            # Each class first gets an example for each split.
            kept.append(shuffled[np.argsort(turn.clip(max=len(SPLITS)), kind="stable")][:limit])
        rows = np.sort(np.concatenate(kept))
        if len(rows) == len(examples):
            return examples
        note = f"data.limit kept {len(rows):,} of the {len(examples):,} examples."
        return examples.take(rows).noting(note)

    def divide(self, examples: Examples, originals: np.ndarray) -> Division:
        """``originals`` gives equal numbers to examples that are copies of each other."""
        if len(originals) > 1 and (originals == originals[0]).all():
            raise SphericalError("every example is the same, perhaps because all are blank")
        labels = self._labels(examples)
        rows = {split: examples.rows_of(split) for split in SPLITS}
        own = [split for split in SPLITS[1:] if len(rows[split])]
        if self.settings.split and len(own) == 2:
            raise SphericalError("data.split has no effect on data that has all three sets already")
        _require_separate_groups(examples.groups, rows)
        times = self._times(examples)
        # One example's target is the next one's input, so chance must not part them.
        runs = examples.frames[:, 2] if examples.frames is not None and times is None else None
        ties = [tie for tie in (originals, examples.groups, times, runs) if tie is not None]
        classes = np.unique(labels, return_inverse=True)[1]
        pool, units = rows["train"], np.zeros(len(examples), np.int64)
        units[pool] = _units([tie[pool] for tie in ties])

        how = "at random" if times is None else "in order of time"
        if examples.groups is not None or runs is not None:
            how += f", keeping each {self.settings.group or 'unbroken run of steps'} whole"
        elif self.by_class and times is None:
            how += " within each class"
        fractions = {
            "test": self.settings.test_fraction,
            "validation": self.settings.validation_fraction,
        }
        words = [f"the {split} set is the data's own" for split in reversed(own)]
        for split, fraction in fractions.items():
            if split not in own:
                pool = rows["train"]
                if times is None:
                    rows[split] = self._random_share(pool, classes, units, fraction)
                else:
                    rows[split] = _latest_share(pool, times, units, fraction)
                rows["train"] = np.setdiff1d(pool, rows[split])
                whole = "the rest" if words else "the data"
                words.append(f"the {split} set is {100 * fraction:g}% of {whole}, taken {how}")
            if split == "validation" or split not in own:
                # So that the first few hundred rows are a fair sample.
                rows[split] = self.generator.permutation(rows[split])
        if examples.frames is not None:
            rows, words = _without_straddling(rows, examples.frames, words)
        _require_usable(rows, labels, how)
        return Division(rows, "; ".join(words))

    def _labels(self, examples: Examples) -> np.ndarray:
        return np.asarray(examples.targets) if self.by_class else np.zeros(len(examples))

    def _times(self, examples: Examples) -> np.ndarray | None:
        """Each example's place in time, if the split goes by it."""
        asked = self.settings.split
        if asked == "random" or (asked is None and examples.groups is not None):
            return None
        if examples.times is not None:
            moments, places = np.unique(examples.times, return_inverse=True)
            return places if asked or len(moments) >= len(SPLITS) else None
        if asked and not examples.ordered:
            raise SphericalError(
                "data.split is time, but the files hold no times. "
                "List the files in order of time in a table, and name it in data.labels"
            )
        return np.arange(len(examples)) if asked else None

    def _random_share(
        self, rows: np.ndarray, classes: np.ndarray, units: np.ndarray, fraction: float
    ) -> np.ndarray:
        """Whole units that make up the same share of each class, and leave some of each behind."""
        shuffled = self.generator.permutation(rows)
        _, firsts, unit_of, sizes = np.unique(
            units[shuffled], return_index=True, return_inverse=True, return_counts=True
        )
        labels = classes[shuffled]
        # Units that hold several classes form a stratum of their own.
        strata = labels[firsts]
        strata[unit_of[labels != strata[unit_of]]] = -1
        # A unit that alone has some class comes last, as training cannot spare it.
        pairs = np.unique(labels * len(sizes) + unit_of)
        alone = np.bincount(pairs // len(sizes))[pairs // len(sizes)] == 1
        needed = np.isin(np.arange(len(sizes)), pairs[alone] % len(sizes))
        order, held = np.lexsort((firsts, needed, strata)), np.zeros(len(sizes), bool)
        for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
            held[members[: _units_for(fraction, sizes[members])]] = True
        for label in np.setdiff1d(labels, labels[~held[unit_of]]):
            held[unit_of[np.argmax(labels == label)]] = False
        by_class = np.argsort(labels, kind="stable")
        return shuffled[by_class][held[unit_of][by_class]]


def shared_copies(rows: dict[str, np.ndarray], originals: np.ndarray) -> dict[str, int]:
    """For each pair of splits, how many examples of the second have a copy in the first."""
    return {
        f"{first}/{second}": int(np.isin(originals[rows[second]], originals[rows[first]]).sum())
        for first, second in combinations(SPLITS, 2)
    }


def _units(ties: list[np.ndarray]) -> np.ndarray:
    """Number the sets of examples that must stay together, as they agree in one of the ties."""
    count = len(ties[0])
    found = (np.unique(tie, return_index=True, return_inverse=True) for tie in ties)
    leaders = np.concatenate([firsts[inverse] for _, firsts, inverse in found])
    links = np.ones(len(leaders), bool), (np.tile(np.arange(count), len(ties)), leaders)
    return connected_components(coo_array(links, (count, count)), directed=False)[1]


def _latest_share(
    rows: np.ndarray, times: np.ndarray, units: np.ndarray, fraction: float
) -> np.ndarray:
    """The units that begin last."""
    in_order = rows[np.argsort(times[rows], kind="stable")]
    names, firsts, sizes = np.unique(units[in_order], return_index=True, return_counts=True)
    latest = np.argsort(-firsts)
    return rows[np.isin(units[rows], names[latest[: _units_for(fraction, sizes[latest])]])]


def _units_for(fraction: float, sizes: np.ndarray) -> int:
    """How many of the first units come nearest to the fraction: one or more, but never all."""
    distances = abs(np.cumsum(sizes) - round(fraction * int(sizes.sum())))
    return min(int(distances.argmin()) + 1, len(sizes) - 1)


def _without_straddling(
    rows: dict[str, np.ndarray], frames: np.ndarray, words: list[str]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Leave out each example whose target is an input of another split."""
    kept = {}
    for split, some in rows.items():
        others = np.concatenate([rows[other] for other in SPLITS if other != split])
        kept[split] = some[~np.isin(frames[some, 1], frames[others, 0])]
    if lost := len(frames) - sum(map(len, kept.values())):
        words = [*words, f"{lost:,} pairs that would reach into another set are left out"]
    return kept, words


def _require_separate_groups(groups: np.ndarray | None, rows: dict[str, np.ndarray]) -> None:
    if groups is None:
        return
    for first, second in combinations(SPLITS, 2):
        if shared := np.intersect1d(groups[rows[first]], groups[rows[second]]).tolist():
            raise SphericalError(
                f"data.group asks that each group stays in one split, but the data's own {first} "
                f"and {second} sets share {listed(shared)}"
            )


def _require_usable(rows: dict[str, np.ndarray], labels: np.ndarray, how: str) -> None:
    if min(map(len, rows.values())) < 2:
        sizes = ", ".join(f"{split} {len(some)}" for split, some in rows.items())
        raise SphericalError(
            f"too few examples: each split needs 2 or more, but splitting {how} gives {sizes}. "
            "Copies of one example stay in one split, and so do groups"
        )
    if absent := np.setdiff1d(labels, labels[rows["train"]]).tolist():
        raise SphericalError(
            f"splitting {how} leaves no training example of {listed(absent)}. "
            "Set data.split to random, or leave those out with data.drop_labels"
        )
