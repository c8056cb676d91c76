import numpy as np
import pytest

import spherical
from spherical import SphericalError
from spherical.data.dataset import outline, read_labelled
from spherical.data.examples import SPLITS
from spherical.data.pairs import paired
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.summary import describe
from spherical.tasks import TASKS
from tests.data.stores import IMAGES, LABELS, MAPS, RING, archive, climate, projected, read, weather

REGIONS = (MAPS > 0).astype("u1") * 7


def config_of(store):
    return spherical.make_model("mlp", **store.config).config


def means(store, split):
    """Of each input, from its coefficient of degree 0."""
    return store.sources(split)[:, 0, 0] / np.sqrt(4 * np.pi) + store.config["background"][0]


def clock(hours):
    """Fields that tell their own time."""
    return np.array(hours)[:, None, None] + 0.01 * weather(len(hours))


def test_numbers_from_variables_keep_their_units_and_gaps(tmp_path):
    rain = np.where(np.arange(20) == 3, np.nan, 5.0 * np.arange(20))
    path = climate(tmp_path / "a.nc", range(20), t=clock(range(20)), rain=rain, day=np.arange(20))
    store = projected(path, task="regression", targets=["day", "rain"])
    assert sorted(store.targets("test").tolist()) == [[17, 85], [18, 90], [19, 95]]
    assert store.config["target_mean"][0] == 7 and "counts" not in store.summary
    assert store.summary["targets"][1] == {"name": "rain", "min": 0, "max": 95, "missing": 0.05}
    assert "rain" in describe(store.summary, None)
    np.testing.assert_array_equal(read_labelled(path, config_of(store))[1][:, 1], rain)


def test_label_maps_keep_their_numbers_and_are_counted(tmp_path):
    regions = REGIONS.copy()
    regions[:, 0], regions[:5, 1] = 255, 3
    path = archive(tmp_path, x=MAPS[:30], y=regions[:30], x_test=MAPS[30:], y_test=regions[30:])
    settings = {"drop_labels": [255], "background_label": 0, "class_names": {7: "land"}}
    store = projected(path, task="segmentation", grid=RING, **settings)
    assert store.config["labels"] == [0, 3, 7] and store.config["class_names"] == ["0", "3", "land"]
    assert (store.targets("test") == np.where(regions == 255, -1, regions.astype(int))[30:]).all()
    assert store.summary["counts"]["test"] == [10, 0, 10] and config_of(store).background_label == 0
    assert (read_labelled(path, config_of(store), grid=RING)[1][:][..., 0] == regions[30:]).all()


def test_a_target_variable_is_no_input_and_lands_on_the_models_grid(tmp_path):
    path = climate(tmp_path / "a.nc", range(20), t=clock(range(20)), rain=2 * clock(range(20)))
    store = projected(path, {"grid": "icosphere"}, "field", targets=["rain"])
    assert store.config["channel_names"] == ["t"] and store.targets("test").shape == (3, 42, 1)
    for split in SPLITS:
        targets = store.targets(split).mean(axis=(1, 2))
        np.testing.assert_allclose(targets, 2 * means(store, split), atol=0.05)
    data = DataSettings(path=str(path), targets=["rain"])
    glance = outline(data, ProjectionSettings(band_limit=2), 1, TASKS["field"])
    assert spherical.make_model("mlp", **glance).config.target_names == ["rain"]


def test_targets_in_a_second_file_or_folder_go_with_their_inputs(tmp_path):
    values = np.arange(20)[:, None] + 0.01 * MAPS[:20]
    for name, array in ("x", values), ("y", -values):
        np.save(tmp_path / f"{name}.npy", array)
        (tmp_path / name).mkdir()
        for number, one in enumerate(array):
            np.save(tmp_path / f"{name}/{number}.npy", one)
    for suffix in ".npy", "":
        settings = {"task": "field", "grid": RING, "target_path": str(tmp_path / f"y{suffix}")}
        store = projected(tmp_path / f"x{suffix}", **settings)
        targets = store.targets("train").mean(axis=(1, 2))
        np.testing.assert_allclose(targets, -means(store, "train"), atol=0.01)
    (tmp_path / "y/5.npy").unlink()
    with pytest.raises(SphericalError, match=r"no file of targets for 5\.npy"):
        projected(tmp_path / "x", **settings)


def test_later_targets_cross_no_gap_and_no_split(tmp_path):
    hours = [*range(0, 120, 6), *range(300, 540, 6)]
    climate(tmp_path / "data/b.nc", hours[:30], u=clock(hours[:30]), v=weather(30))
    climate(tmp_path / "data/a.nc", hours[30:], u=clock(hours[30:]), v=weather(30))
    store = projected(tmp_path / "data", task="field", lead=2)
    seen = []
    for split in SPLITS:
        now, later = means(store, split).round(), store.targets(split)[:, 0, 0].round()
        assert (later - now == 12).all()
        seen.append([now.min(), later.max()])
    assert (np.diff(np.ravel(seen)) > 0).all() and store.config["predicts_inputs"]
    assert sum(store.summary["sizes"].values()) == 60 - 2 * 2 - 2 * 2
    inputs, targets, _ = read_labelled(tmp_path / "data", config_of(store))
    assert ((targets[:] - inputs[:])[..., 0].round() == 12).all() and len(inputs) == 56


def test_later_targets_stay_on_their_level_and_in_their_run(tmp_path):
    months = np.cumsum([0, 31, 28, 31, 30]) * 24
    for run in range(2):
        tags = 100 * run + 10 * np.arange(3) + np.arange(5)[:, None]
        climate(tmp_path / f"{run}.nc", months, t=tags[..., None, None] * np.ones((4, 8)))
    found = read(tmp_path, "field", lead=1)
    tags = found.inputs[:][:, 0, 0]
    frames = paired(found, 1).frames
    assert len(frames) == 24 and (tags[frames[:, 1]] - tags[frames[:, 0]] == 1).all()


def test_at_random_whole_runs_stay_together(tmp_path):
    run = np.arange(40) // 4
    path = archive(tmp_path, x=(10 * run + np.arange(40) % 4)[:, None] + 0.01 * MAPS, run=run)
    store = projected(path, task="field", grid=RING, lead=1, group="run")
    runs = [set(means(store, split).round() // 10) for split in SPLITS]
    assert sum(map(len, runs)) == 10 and sum(store.summary["sizes"].values()) == 30
    with pytest.raises(SphericalError, match="unbroken run"):
        projected(path, task="field", grid=RING, lead=1, split="random")


@pytest.mark.parametrize(
    ("task", "arrays", "settings", "message"),
    [
        ("classification", {"y": REGIONS}, {}, "segmentation"),
        ("regression", {"y": MAPS}, {}, "task: field"),
        ("regression", {"y": np.array(["a", "b"] * 20)}, {}, "task: classification"),
        ("regression", {}, {"class_names": ["a"]}, "class_names does not apply"),
        ("segmentation", {}, {}, "task: classification or regression"),
        ("segmentation", {"y": MAPS}, {}, "task: field"),
        ("segmentation", {"y": REGIONS}, {"background_label": 1}, "lacks: 1"),
        ("segmentation", {"y": REGIONS, "x_test": -MAPS, "y_test": REGIONS + 1}, {}, "lacks: 1, 8"),
        ("segmentation", {"x": IMAGES, "y": IMAGES}, {"grid": None}, "values on a grid"),
        ("field", {"y": REGIONS}, {}, "task: segmentation"),
        ("field", {}, {"targets": ["x"]}, "its own target"),
        ("field", {}, {"lead": 40}, "no example has another"),
    ],
)
def test_targets_that_do_not_suit_are_refused(tmp_path, task, arrays, settings, message):
    path = archive(tmp_path, **{"x": MAPS, "y": LABELS} | arrays)
    with pytest.raises(SphericalError, match=message):
        projected(path, task=task, **{"grid": RING} | settings)
