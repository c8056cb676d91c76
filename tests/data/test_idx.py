import gzip
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from spherical import SphericalError
from spherical.data.listing import url_checksums
from spherical.data.settings import DataSettings
from tests.conftest import ROOT
from tests.data.stores import IMAGES, LABELS, projected, read


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder, prefix="", suffix="", parts=("train", "t10k"), images=IMAGES):
    pack = gzip.compress if suffix else bytes
    for part in parts:
        (folder / f"{prefix}{part}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(images)))
        (folder / f"{prefix}{part}-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(LABELS)))


@pytest.fixture
def server(tmp_path):
    """Serves tmp_path, but answers with ``server.failure`` for the test files if that is set."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if served.failure and "t10k" in self.path:
                return self.send_error(served.failure)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as served:
        served.failure, served.plain = None, f"http://127.0.0.1:{served.server_port}/"
        served.url = served.plain.replace("//", "//me:secret@") + "?key=secret"
        threading.Thread(target=served.serve_forever, args=(0.02,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_folder_and_a_url_give_the_same(tmp_path, server, suffix):
    write_idx(tmp_path, suffix=suffix)
    for found in read("unused", url=server.url), read(tmp_path):
        test = found.take(found.rows_of("test"))
        assert (test.inputs[:][..., 0] == IMAGES).all() and (test.targets == LABELS).all()


def test_only_a_404_means_absent_and_credentials_stay_out(tmp_path, server):
    write_idx(tmp_path, suffix=".gz")
    for server.failure in 429, 403:
        with pytest.raises(SphericalError, match=f"t10k-images.*{server.failure}") as error:
            read("unused", url=server.url)
        assert "secret" not in str(error.value)
    server.failure = 404
    summary = projected(tmp_path, url=server.url).summary
    assert summary["source"] == server.plain and sum(summary["sizes"].values()) == 40


def test_checksums_see_a_changed_file(tmp_path, server):
    settings = DataSettings(path="unused", url=server.url)
    write_idx(tmp_path, suffix=".gz")
    before = url_checksums(settings)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(LABELS[::-1])))
    changed = {name for name, _ in url_checksums(settings).items() - before.items()}
    assert len(before) == 4 and changed == {"t10k-labels-idx1-ubyte.gz"}


def test_other_images_with_mnists_labels_keep_their_nines(tmp_path):
    name = "train-labels-idx1-ubyte.gz"
    (tmp_path / name).write_bytes((ROOT / "data/mnist" / name).read_bytes())
    images = np.random.default_rng(0).integers(0, 256, (60_000, 2, 2), np.uint8)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx(images))
    store = projected(tmp_path, limit=50)
    assert store.config["classes"] == 10 and not store.config["mnist_style"]
    assert not store.summary["is_mnist"]


def test_a_changed_file_fails_its_checksum(tmp_path):
    write_idx(tmp_path, suffix=".gz")
    (tmp_path / "MD5SUMS").write_text(f"{'0' * 32}  train-labels-idx1-ubyte\n")
    with pytest.raises(SphericalError, match=r"train-labels.* does not match MD5SUMS"):
        read(tmp_path)


def test_emnist_is_transposed_and_one_set_is_picked(tmp_path):
    write_idx(tmp_path, "emnist-letters-", ".gz", ("train", "val", "test"), IMAGES.mT)
    found = read(tmp_path)
    assert (found.inputs[found.rows_of("validation")][..., 0] == IMAGES).all()
    write_idx(tmp_path, "emnist-digits-")
    with pytest.raises(SphericalError, match="idx_prefix"):
        read(tmp_path)
    assert "emnist-digits-train" in read(tmp_path, idx_prefix="emnist-letters-").notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(idx(IMAGES))[:-40], "damaged"),
        (gzip.compress(idx(IMAGES)[:-1]), "length does not match"),
        (gzip.compress(idx(IMAGES[1:])), "do not go with"),
        (gzip.compress(b"<html>"), "not an IDX file"),
        (gzip.compress(struct.pack(">HBB3I", 0, 8, 3, 2**31, 999, 999)), "length does not match"),
    ],
    ids=range(5),
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    write_idx(tmp_path, suffix=".gz")
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(SphericalError, match=message):
        read(tmp_path)
