import shutil
import tracemalloc

import numpy as np
import pytest

import spherical
from spherical import SphericalError
from spherical.data import arrays, values
from spherical.data.dataset import project_data
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.summary import describe
from tests.data.stores import IMAGES, LABELS, archive, projected


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_each_source_stays_with_its_label_and_the_summary_says_what_was_read(tmp_path):
    panoramas = IMAGES / 255 + 100.0 * LABELS[:, None, None]
    path = archive(tmp_path, x=panoramas, y=LABELS)
    store = projected(path, {"map": "equirectangular"}, drop_labels=[2], class_names=list("acd"))
    model = spherical.make_model("mlp", **store.config)
    for split in store.summary["sizes"]:
        signals = model.projection.signals(model.vertices.new_tensor(store.sources(split)))
        assert (signals.mean(dim=(1, 2)).numpy() // 100 == store.targets(split)).all()
    words = " ".join(describe(store.summary, store.config["class_names"]).split())
    assert "30 examples of 6 × 9 × 1 (float64) from data.npz" in words
    assert "0 100 401 0%" in words and "c 7 1 2" in words and str(tmp_path) not in words


def test_test_labels_and_class_names_change_nothing_else(tmp_path):
    def store(test_labels, **settings):
        path = archive(
            tmp_path, x=IMAGES[:32], y=LABELS[:32], x_test=IMAGES[32:], y_test=test_labels
        )
        return contents(projected(path, **settings).folder)

    def changed(other):
        return {name for name in first if first[name] != other[name]} - {"summary.json"}

    first = store(LABELS[32:])
    assert changed(store(LABELS[:8] // 2 + 1)) == {"test/targets.npy"}
    assert changed(store(LABELS[32:], class_names=list("abcd"))) == {"config.json"}


def test_a_failure_leaves_the_old_store_whole_or_none(tmp_path):
    old = projected(archive(tmp_path, x=IMAGES, y=LABELS)).folder
    before = contents(old)
    path = archive(tmp_path, x=IMAGES / 255, y=LABELS, x_test=IMAGES * 1.0, y_test=LABELS)
    for folder in old, tmp_path / "new":
        with pytest.raises(SphericalError, match="test set"):
            settings = DataSettings(path=str(path)), ProjectionSettings(band_limit=2)
            project_data(*settings, spherical.icosphere(1), folder)
    assert contents(old) == before and not (tmp_path / "new").exists()


def test_examples_may_differ_far_more_than_each_one_varies(tmp_path):
    store = projected(archive(tmp_path, x=IMAGES + 1e5 * np.arange(40)[:, None, None], y=LABELS))
    assert store.summary["channels"][0]["max"] > 39e5


def test_a_full_disk_is_seen_before_anything_is_read(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=IMAGES.nbytes - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(SphericalError, match=r"scratch copy of data\.npz needs .* disk space"):
        projected(archive(tmp_path, x=IMAGES, y=LABELS))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_step_holds_the_whole_data(tmp_path, monkeypatch, save):
    images = np.random.default_rng(0).integers(0, 2, (400, 1, 32)) * np.ones((32, 1))
    save(path := tmp_path / "data.npz", x=images, y=np.arange(400) % 2)
    whole = projected(path, {"map": "equirectangular"})
    monkeypatch.setattr(values, "CHUNK_VALUES", 2**13)
    monkeypatch.setattr(arrays, "SCRATCH_MEMORY", 2**10)
    tracemalloc.start()
    chunked = projected(path, {"map": "equirectangular"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 2
    np.testing.assert_allclose(chunked.sources("test"), whole.sources("test"), atol=1e-5)
