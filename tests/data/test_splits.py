import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spherical import SphericalError
from spherical.data.arrays import LazyArray
from spherical.data.examples import SPLITS, Examples
from spherical.data.labels import classified
from spherical.data.settings import DataSettings
from spherical.data.splits import Splitter
from tests.conftest import ROOT
from tests.data.stores import IMAGES, LABELS, archive, projected, read


def divided(labels, originals=None, columns=None, **settings):
    examples = Examples(LazyArray((len(labels), 1), int, None), labels, **columns or {})
    originals = np.arange(len(labels)) if originals is None else originals
    return Splitter(DataSettings(path=".", **settings)).divide(examples, originals).rows


def apart(rows, keys):
    return sum(len(set(keys[some])) for some in rows.values()) == len(set(keys))


def test_mnist_loses_its_nines_and_keeps_the_split_that_published_runs_used():
    settings = DataSettings(path=".")
    splitter = Splitter(settings)
    digits, config = classified(read(ROOT / "data/mnist"), settings)
    rows = splitter.divide(splitter.limited(digits), np.arange(len(digits))).rows
    assert config["labels"] == list(range(9))
    assert [len(rows[split]) for split in SPLITS] == [48_647, 5404, 8991]
    labels = digits.targets[rows["validation"]].astype("u1")
    assert hashlib.sha256(labels).hexdigest()[:16] == "16788df8431a5ac2"


@given(st.integers(0, 10**6), st.booleans())
def test_groups_and_copies_never_part_and_training_has_every_class(seed, pure):
    generator = np.random.default_rng(seed)
    groups = generator.integers(0, 40, 300)
    labels = groups % 3 if pure else generator.integers(0, 3, 300)
    labels[groups == groups[0]] = 3
    originals = np.arange(300)
    originals[:5] = originals[-5:]
    rows = divided(labels, originals, {"groups": groups}, group="subject", seed=seed)
    assert sorted(np.concatenate([*rows.values()])) == list(range(300))
    assert apart(rows, groups) and apart(rows, originals) and 3 in labels[rows["train"]]
    assert 20 < len(rows["test"]) < 80


@given(st.integers(0, 10**6))
def test_time_goes_from_training_to_test_and_one_moment_stays_together(seed):
    times = np.random.default_rng(seed).permutation(np.arange(300) // 3)
    rows = divided(np.arange(300) % 2, columns={"times": times})
    assert [(times[rows[s]].min(), times[rows[s]].max()) for s in SPLITS] == [
        (0, 75),
        (76, 84),
        (85, 99),
    ]


def test_the_order_of_the_file_may_stand_for_time_and_time_may_be_ignored():
    labels, times = np.arange(100) % 2, {"times": np.arange(100)}
    assert divided(labels, split="time")["test"].min() == 85
    assert divided(labels, columns=times, split="random")["test"].min() < 85
    with pytest.raises(SphericalError, match="no training example of 1"):
        divided((np.arange(100) > 90) * 1, columns=times)


def test_a_setting_that_the_users_own_sets_defeat_is_refused():
    labels, splits = np.arange(12) % 2, np.repeat(SPLITS, 4)
    with pytest.raises(SphericalError, match="no effect"):
        divided(labels, columns={"splits": splits}, split="time")
    with pytest.raises(SphericalError, match="train and validation sets share 1"):
        divided(labels, columns={"splits": splits, "groups": np.arange(12) // 3}, group="g")


def test_a_limit_keeps_a_rare_class_in_every_split(tmp_path):
    labels = np.where(np.arange(900) < 3, 2, np.arange(900) % 2)
    images = np.random.default_rng(0).random((900, 2, 2))
    summary = projected(archive(tmp_path, x=images, y=labels), limit=20).summary
    assert [counts[2] for counts in summary["counts"].values()] == [1, 1, 1]
    assert sum(summary["sizes"].values()) == 20
    with pytest.raises(SphericalError, match="too few for 30 classes"):
        projected(archive(tmp_path, x=images, y=np.arange(900) % 30), limit=20)


def test_copies_stay_together_and_those_in_the_users_sets_are_counted(tmp_path):
    images, labels = np.tile(IMAGES[:20], (4, 1, 1)), np.tile(LABELS[:20], 4)
    store = projected(archive(tmp_path, x=images, y=labels))
    assert not any(store.summary["shared_copies"].values()) and "60 examples are" in store.notes
    sets = {"x": IMAGES[:20], "x_val": IMAGES[20:30], "x_test": IMAGES[[0, 1, 1, 21, 34]]}
    path = archive(tmp_path, **sets, y=LABELS[:20], y_val=LABELS[20:30], y_test=[1, 2, 3, 2, 3])
    store = projected(path)
    assert list(store.summary["shared_copies"].values()) == [0, 3, 1]
    assert "another label" in store.notes and "test set has no example of 4" in store.notes
