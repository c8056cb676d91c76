import numpy as np
import pytest

import spherical
from spherical import SphericalError
from spherical.data.dataset import read_labelled
from spherical.data.inputs import InputSpec
from spherical.data.single import read_inputs
from tests.data.stores import IMAGES, LABELS, MAPS, RING, archive, projected, read

COLOUR = np.stack([IMAGES, IMAGES[::-1], 255 - IMAGES], axis=-1)


def test_archives_as_people_save_them_agree(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=LABELS)
    np.savez_compressed(tmp_path / "b.npz", X=np.asfortranarray(IMAGES), Y=LABELS[:, None] * 1.0)
    floats = (IMAGES[..., None] / 255).astype(">f8")
    np.savez(tmp_path / "c.npz", trainX=floats, trainY=LABELS.astype("S"))
    expected, *others = (projected(tmp_path / f"{name}.npz") for name in "abc")
    for store in others:
        np.testing.assert_allclose(store.sources("test"), expected.sources("test"), atol=1e-6)
        assert store.config["labels"] == [1, 2, 3, 4] and not store.notes


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64"])
@pytest.mark.parametrize("shift", [0, 1000])
def test_wide_integers_are_the_numbers_that_they_are(tmp_path, dtype, shift):
    store = projected(archive(tmp_path, x=IMAGES.astype(dtype) + shift, y=LABELS))
    assert store.summary["channels"][0]["max"] == 255 + shift and not store.config["image_units"]


def test_the_users_sets_are_used_and_other_arrays_are_named(tmp_path):
    sets = {"x_train": IMAGES[:20], "x_valid": IMAGES[20:32], "test_x": IMAGES[32:]}
    labels = {"y_train": LABELS[:20], "y_valid": LABELS[20:32], "test_y": LABELS[32:]}
    store = projected(archive(tmp_path, **sets, **labels, x_extra=IMAGES))
    assert store.summary["sizes"] == {"train": 20, "validation": 12, "test": 8}
    assert "x_extra" in store.notes


def test_named_arrays_are_channels_and_vectors(tmp_path):
    path = archive(tmp_path, z=MAPS + 5, u=MAPS * 2, v=MAPS[::-1], kind=LABELS)
    store = projected(path, grid=RING, variables=["u", "z", "v"], labels="kind", vectors=[["u", 2]])
    assert store.config["vectors"] == [[0, 2]] and store.config["grid"] == RING
    assert store.summary["channels"][1]["max"] == (MAPS + 5).max()


def test_channels_first_can_be_declared_and_a_model_recognises_them(tmp_path):
    path = archive(tmp_path, x=np.moveaxis(COLOUR, -1, 1), y=LABELS)
    assert (read(path, channel_axis="first").inputs[:] == COLOUR).all()
    assert read(path, channel_axis="last").inputs.shape == (40, 3, 6, 9)
    assert (read_labelled(path, InputSpec(channels=3))[0][:] == COLOUR).all()


def test_rows_and_columns_of_a_grid_are_its_points(tmp_path):
    grid = spherical.latlon(np.linspace(75, -75, 6), np.arange(9) * 40)
    found = read(archive(tmp_path, x=COLOUR, y=LABELS), grid=grid.spec)
    assert (found.inputs[:] == COLOUR.reshape(40, 54, 3)).all() and found.grid.matches(grid)
    with pytest.raises(SphericalError, match=r"\(n, 6, 9\["):
        read(archive(tmp_path, x=IMAGES.mT, y=LABELS), grid=grid.spec)


def test_the_band_keeps_less_of_values_in_another_order(tmp_path):
    smooth = MAPS[:, :3] @ spherical.icosphere(1).points.T
    right, wrong = (
        projected(archive(tmp_path, signals=x, labels=LABELS), {"map": "grid"})
        for x in (smooth, np.random.default_rng(0).permutation(smooth, axis=1))
    )
    assert right.summary["channels"][0]["kept_variance"] > 0.999 and not right.summary["notes"]
    assert wrong.summary["channels"][0]["kept_variance"] < 0.5
    assert "another order" in wrong.summary["notes"][0]


def test_a_gap_in_the_test_set_alone_gives_the_model_a_mask(tmp_path):
    test = MAPS[30:].copy()
    test[0, :24] = -1.6375e30
    path = archive(tmp_path, x=MAPS[:30], y=LABELS[:30], x_test=test, y_test=LABELS[30:])
    store = projected(path, grid=RING)
    assert store.config["masked"] and store.summary["channels"][0]["missing"] == 24 / MAPS.size
    assert store.summary["channels"][0]["min"] > -5


def test_one_array_a_folder_of_arrays_and_an_archive_agree(tmp_path):
    np.save(tmp_path / "all.npy", MAPS)
    np.save(tmp_path / "labels.npy", LABELS)
    found = read(tmp_path / "all.npy", grid=RING, labels=str(tmp_path / "labels.npy"))
    assert (found.inputs[:][..., 0] == MAPS).all() and (found.targets == LABELS).all()
    for number, (values, label) in enumerate(zip(MAPS, LABELS, strict=True)):
        (tmp_path / f"maps/{label}").mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / f"maps/{label}/{number}.npy", values)
    found = read(tmp_path / "maps", grid=RING)
    assert (found.inputs[:][..., 0] == MAPS[np.argsort(LABELS, kind="stable")]).all()


def test_a_model_takes_one_map_or_several_but_never_guesses_their_order(tmp_path):
    spec = InputSpec(grid=RING, projection={"map": "grid", "band_limit": 2})
    for values in MAPS[0], MAPS[:5]:
        np.save(tmp_path / "a.npy", values)
        inputs, _ = read_inputs(tmp_path / "a.npy", spec, grid=RING)
        assert (inputs[:] == values.reshape(-1, 48, 1)).all()
    with pytest.raises(SphericalError, match="HEALPix order"):
        read_inputs(tmp_path / "a.npy", spec)


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ({"x": None, "pictures": IMAGES}, {}, "needs one of"),
        ({"y": np.eye(40)}, {}, "one label for each"),
        ({"y": LABELS[1:]}, {}, "one entry for each of the 40"),
        ({"y": LABELS.astype(object)}, {}, "Python objects"),
        ({"y": LABELS / 2}, {}, "task: regression"),
        ({"y": 0 * LABELS}, {}, "at least 2"),
        ({"x": np.zeros((1001, 2, 2)), "y": np.arange(1001)}, {}, "1,001 different labels"),
        ({"x": 0 * IMAGES}, {}, "blank"),
        ({"x": IMAGES * 1j}, {}, "real numbers"),
        ({"x": np.where(IMAGES, 1.0, np.inf)}, {}, r"data\.npz.*infinite"),
        ({"x": np.stack([IMAGES] * 5, axis=1)}, {}, "channels first"),
        ({"x": MAPS}, {}, "order: ring"),
        ({"x": np.stack([MAPS] * 3, axis=-1)}, {}, "order: ring"),
        ({"x": MAPS}, {"grid": {"kind": "healpix", "nside": 2}}, "nside and order"),
        (
            {"x": MAPS},
            {"grid": RING, "projection": {"band_limit": 9}},
            r"data lies.* to \d or less",
        ),
        ({}, {"projection": {"band_limit": 6}}, "models run.* to 5 or less"),
        ({"x": MAPS}, {"grid": RING, "vectors": [["u", "v"]]}, "go by number"),
        ({"x_test": IMAGES, "y_test": LABELS + 1}, {}, "training lacks: 5"),
        ({"x_test": IMAGES * 1.0, "y_test": LABELS}, {}, "scales would differ"),
        ({"x_test": IMAGES.astype("u2"), "y_test": LABELS}, {}, "scales would differ"),
        ({"x": IMAGES / 255, "x_test": IMAGES * 1.0, "y_test": LABELS}, {}, "test set.*units"),
        ({"x_test": IMAGES[:, 1:], "y_test": LABELS}, {}, r"have \(5, 9, 1\)"),
        ({"y_test": LABELS}, {}, "needs x_test"),
        ({}, {"idx_prefix": "emnist-"}, "idx_prefix does not apply"),
        ({}, {"mnist_style": True}, "mnist_style needs"),
        ({}, {"sphere": "a.gii"}, "sphere does not apply"),
        ({}, {"label_column": "a"}, "label_column does not apply"),
        ({}, {"background_label": 0}, "background_label does not apply"),
        ({}, {"class_names": {7: "a"}}, "lacks: 7"),
        ({}, {"drop_labels": [7]}, "lacks: 7"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, arrays, settings, message):
    arrays = {k: v for k, v in ({"x": IMAGES, "y": LABELS} | arrays).items() if v is not None}
    with pytest.raises(SphericalError, match=message):
        projected(archive(tmp_path, **arrays), **settings)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_named(tmp_path, save):
    save(path := tmp_path / "data.npz", x=np.tile(MAPS, (1, 4)).reshape(40, 8, 24), y=LABELS)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in content, content[:-100]:
        path.write_bytes(damaged)
        with pytest.raises(SphericalError, match=r"data\.npz"):
            projected(path)
