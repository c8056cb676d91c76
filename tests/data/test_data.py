import gzip
import shutil
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from spherical import SphericalError
from spherical.data.dataset import project_data, read_data
from spherical.data.projection import Projection
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.data.splits import RawData, Split, divide
from spherical.geometry.icosphere import icosphere
from tests.conftest import ROOT

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 6, 9), np.uint8)
LABELS = np.arange(40, dtype=np.uint8) % 4 + 1


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder, prefix="", suffix="", parts=("train", "t10k"), images=IMAGES):
    pack = gzip.compress if suffix else bytes
    for part in parts:
        (folder / f"{prefix}{part}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(images)))
        (folder / f"{prefix}{part}-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(LABELS)))


def read(path, **settings):
    return read_data(DataSettings(path=str(path), **settings), ProjectionSettings())


def projected(path, data=None, **settings):
    projection = Projection(ProjectionSettings(**settings), icosphere(2))
    return project_data(DataSettings(path=str(path), **data or {}), projection)


def test_mnist_loses_its_nines_and_splits_without_overlap(mnist):
    numbered = RawData(
        Split(np.arange(60_000)[:, None], mnist.train.labels),
        Split(np.zeros((10_000, 1)), mnist.test.labels),
        mnist.is_mnist,
    )
    splits, names = divide(numbered, DataSettings(path="."))
    assert names == list("012345678") and len(splits["test"].labels) == 8991
    rows = np.concatenate([splits[name].sources[:, 0] for name in ("train", "validation")])
    assert sorted(rows) == np.flatnonzero(mnist.train.labels < 9).tolist()


def test_a_changed_mnist_file_fails_its_checksum(tmp_path):
    folder = shutil.copytree(ROOT / "data/mnist", tmp_path / "mnist")
    path = folder / "train-labels-idx1-ubyte.gz"
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-1] + b"\0"))
    with pytest.raises(SphericalError, match=r"train-labels.* does not match MD5SUMS"):
        read(folder)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_from_a_folder_and_from_a_url(tmp_path, suffix):
    write_idx(tmp_path, suffix=suffix)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        remote = read("unused", url=f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    for raw in (remote, read(tmp_path)):
        assert (raw.test.sources == IMAGES).all() and (raw.train.labels == LABELS).all()
        assert not raw.is_mnist


def test_emnist_is_transposed_and_its_labels_start_at_one(tmp_path):
    write_idx(tmp_path, "emnist-letters-", ".gz", ("train", "test"), IMAGES.mT)
    assert (read(tmp_path).train.sources == IMAGES).all()
    splits, config = projected(tmp_path, {"class_names": list("abcd")})
    assert set(splits["test"].labels) == {0, 1, 2, 3} and config["class_names"] == list("abcd")
    write_idx(tmp_path, "emnist-digits-")
    with pytest.raises(SphericalError, match="idx_prefix"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(IMAGES))[:-40], "damaged"),
        (gzip.compress(idx(IMAGES)[:-1]), "length does not match"),
        (gzip.compress(idx(IMAGES[1:])), "do not go with"),
        (gzip.compress(b"<html>"), "not an IDX file"),
        (gzip.compress(struct.pack(">HBB3I", 0, 8, 3, 2**31, 999, 999)), "the limit is"),
    ],
    ids=range(5),
)
def test_damaged_idx_is_named(tmp_path, content, message):
    write_idx(tmp_path, suffix=".gz")
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(SphericalError, match=message):
        read(tmp_path)


def test_npz_files_as_people_save_them_agree(tmp_path):
    np.savez(tmp_path / "a.npz", images=IMAGES, labels=LABELS)
    np.savez_compressed(tmp_path / "b.npz", X=IMAGES.astype(int), Y=LABELS[:, None].astype(float))
    np.savez(tmp_path / "c.npz", x_train=IMAGES[..., None] / 255, y_train=LABELS.astype("S"))
    (expected, config), *others = (projected(tmp_path / f"{name}.npz") for name in "abc")
    for splits, other in others:
        np.testing.assert_allclose(splits["test"].sources, expected["test"].sources, atol=1e-6)
        assert other["class_names"] == config["class_names"] == list("1234")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": IMAGES}, "needs one of"),
        ({"x": IMAGES, "y": np.eye(40)}, "one label for each"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "cannot read"),
        ({"x": IMAGES, "y": 0 * LABELS}, "at least 2"),
        ({"x": 0 * IMAGES, "y": LABELS}, "blank"),
        ({"x": np.stack([IMAGES] * 3, axis=1), "y": LABELS}, "channels first"),
        ({"x": IMAGES, "y": LABELS, "x_test": IMAGES, "y_test": LABELS + 1}, "training lacks"),
    ],
)
def test_unusable_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(SphericalError, match=message):
        projected(tmp_path / "data.npz")


def test_spherical_signals_keep_their_channels(tmp_path):
    np.savez(
        tmp_path / "grid.npz", signals=np.random.default_rng(0).random((40, 162, 2)), labels=LABELS
    )
    assert projected(tmp_path / "grid.npz", map="grid")[1]["channels"] == 2
    with pytest.raises(SphericalError, match=r"\(n, 162"):
        np.savez(tmp_path / "grid.npz", signals=np.ones((40, 42)), labels=LABELS)
        projected(tmp_path / "grid.npz", map="grid")


def test_class_folders_with_clutter(tmp_path):
    for index, image in enumerate(IMAGES):
        folder = tmp_path / ("cat" if index < 20 else "dog ü")
        folder.mkdir(exist_ok=True)
        Image.fromarray(image).convert("RGB" if index % 2 else "L").save(folder / f"{index:02}.PNG")
    for clutter in (".DS_Store", "cat/.DS_Store", "cat/._00.PNG", "cat/Thumbs.db"):
        (tmp_path / clutter).write_bytes(b"\0")
    raw = read(tmp_path)
    assert (raw.train.sources == IMAGES[..., None]).all()
    assert raw.train.labels.tolist() == ["cat"] * 20 + ["dog ü"] * 20

    Image.new("RGB", (300, 200), "red").save(tmp_path / "dog ü/large.png")
    colour = read(tmp_path).train.sources
    assert (colour[:40] == IMAGES[..., None]).all() and (colour[40] == [255, 0, 0]).all()
    (tmp_path / "cat/broken.jpg").write_bytes(b"no")
    with pytest.raises(SphericalError, match=r"broken\.jpg is unreadable"):
        read(tmp_path)
