import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from spherical import SphericalError
from spherical.data.dataset import outline, read_labelled
from spherical.data.inputs import InputSpec
from spherical.data.listing import data_files
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from tests.data.stores import IMAGES, pictures, projected, read


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def two_classes(folder, arrays=IMAGES, suffix=".png", **options):
    pictures(folder / "cat", arrays[: len(arrays) // 2], suffix, **options)
    pictures(folder / "dog ü", arrays[len(arrays) // 2 :], suffix, **options)


def test_clutter_is_named_and_one_colour_image_gives_three_channels(root):
    two_classes(root, [np.dstack([a] * 3) if n % 2 else a for n, a in enumerate(IMAGES)], ".PNG")
    for clutter in ".DS_Store", "cat/._0.PNG", "cat/photo.heic", "loose.png":
        (root / clutter).write_bytes(b"\0")
    found = read(root)
    assert (found.inputs[:] == IMAGES[..., None]).all() and found.inputs.shape[-1] == 1
    assert found.targets.tolist() == ["cat"] * 20 + ["dog ü"] * 20
    assert found.notes == ["These files were not read: cat/photo.heic, loose.png."]

    Image.new("RGB", (300, 200), "red").save(root / "dog ü/large.png")
    found = read(root)
    assert (found.inputs[:40] == IMAGES[..., None]).all()
    assert (found.inputs[40:] == [255, 0, 0]).all() and "1 images were scaled" in found.notes[0]


@pytest.mark.parametrize(
    ("values", "suffix"),
    [
        (IMAGES.astype("u2") + 5, ".png"),
        (IMAGES.astype("u2") * 200, ".pgm"),
        (IMAGES.astype(">u2") + 5, ".tif"),
        (IMAGES.astype("i4") - 100, ".tif"),
        (IMAGES.astype("f4") / 7 + 220, ".tif"),
    ],
    ids=["png", "pgm", "big-endian", "signed", "float"],
)
def test_deep_images_keep_their_values(root, values, suffix):
    two_classes(root, values, suffix)
    inputs = read(root).inputs
    assert (inputs[:][..., 0] == values).all()
    assert inputs.dtype == (np.uint16 if values.dtype.kind == "u" else np.float32)


def test_mixed_depths_agree_or_are_refused(root):
    pictures(root / "a", IMAGES[:2])
    pictures(root / "b", IMAGES[:2].astype("u2") * 257)
    found = read(root)
    assert (found.inputs[:2] == found.inputs[2:]).all() and "8 and 16 bits" in found.notes[0]
    pictures(root / "c", IMAGES[:2].astype("f4"), ".tif")
    with pytest.raises(SphericalError, match=r"0\.tif is float32"):
        read(root)


def test_padding_moves_with_the_units(root):
    two_classes(
        root, [*(IMAGES[:5] + np.float32(1000)), IMAGES[0, :, :3] + np.float32(1000)], ".tif"
    )
    assert read(root).inputs[:].min() >= 1000


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_is_turned_upright(root, compression):
    turned = np.rot90(IMAGES[:4], axes=(1, 2))
    two_classes(root, turned, ".tif", tiffinfo={274: 6}, compression=compression)
    assert (read(root).inputs[:][..., 0] == IMAGES[:4]).all()


def deep_colour_png(path):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(bytes(7)), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def two_pages(path):
    first, second = map(Image.fromarray, IMAGES[:2])
    first.save(path, save_all=True, append_images=[second])


def fits_image(path):
    cards = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 9, "NAXIS2": 6}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    path.write_bytes(header.ljust(2880).encode() + bytes(2880))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("x.png", deep_colour_png, "channels of 16 bits"),
        ("x.ppm", lambda path: path.write_bytes(b"P6 1 1 65535\n" + bytes(6)), "of 16 bits"),
        ("x.tif", two_pages, "several pages"),
        ("x.gif", two_pages, "several pages"),
        ("x.png", fits_image, "unreadable"),
        ("x.fits", fits_image, "mixes kinds"),
        ("x.jpg", lambda path: path.symlink_to("absent"), "unreadable"),
    ],
)
def test_a_file_that_would_be_misread_is_named(root, name, write, message):
    two_classes(root, IMAGES[:4])
    write(root / "cat" / name)
    with pytest.raises(SphericalError, match=message) as error:
        read(root)
    assert name in str(error.value)


@pytest.mark.parametrize(
    "layout",
    [
        ("train/{}", "val/{}", "test/{}"),
        ("Training/{}", "Validation/{}", "Testing/{}"),
        ("seg_train/{}", "dev/{}", "test set/{}"),
        ("{}/train", "{}/valid", "{}/test"),
    ],
)
def test_split_folders_under_their_usual_names(root, layout):
    for label, images in ("a", IMAGES[:20]), ("b", IMAGES[20:]):
        for place, some in zip(layout, np.split(images, [5, 8]), strict=True):
            pictures(root / place.format(label), some)
    store = projected(root)
    assert store.summary["counts"] == {"train": [5, 5], "validation": [3, 3], "test": [12, 12]}
    assert store.config["class_names"] == ["a", "b"] and not store.notes
    assert len(read_labelled(root, InputSpec())[0]) == 24


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["train", "test"], "hold no class folders"),
        (["train/a", "train/b", "holdout/a"], "unclear whether these are splits"),
        (["train/a", "train/b", "test"], "test set .* has no class folders"),
    ],
)
def test_a_doubtful_layout_is_refused(root, folders, message):
    for folder in folders:
        pictures(root / folder, IMAGES[:2])
    with pytest.raises(SphericalError, match=message):
        read(root)


def test_a_class_may_be_called_train_and_none_may_be_empty(root):
    for folder in "train", "test_tube", "car":
        pictures(root / folder, IMAGES[:1])
    assert read(root).targets.tolist() == ["car", "test_tube", "train"]
    (root / "bus").mkdir()
    with pytest.raises(SphericalError, match="bus holds no images"):
        read(root)


def test_numbered_classes_take_their_names_in_numeric_order(root):
    for label, images in zip([1, 2, 10, 11], np.split(IMAGES, 4), strict=True):
        pictures(root / str(label), images)
    listed = projected(root, class_names=list("abcd"))
    mapped = projected(root, class_names={"10": "c", 2: "b"})
    assert listed.config["labels"] == [1, 2, 10, 11] and "10 as c" in listed.notes
    assert mapped.config["class_names"] == ["1", "b", "c", "11"]
    assert set(read_labelled(root, InputSpec())[1]) == set(listed.targets("test")) == {1, 2, 10, 11}
    glance = outline(DataSettings(path=str(root)), ProjectionSettings(band_limit=2), 1)
    assert all(glance[key] == listed.config[key] for key in ("labels", "grid", "image_shape"))


def test_links_are_followed_but_not_in_circles(root, tmp_path):
    pictures(tmp_path / "elsewhere", IMAGES[:3])
    pictures(root / "a", IMAGES[3:5])
    (root / "a/more").symlink_to(tmp_path / "elsewhere")
    (root / "a/back").symlink_to(root)
    (root / "b").symlink_to(tmp_path / "elsewhere")
    assert read(root).targets.tolist() == ["a"] * 5 + ["b"] * 3
    assert len(data_files(DataSettings(path=str(root)))) == 8


def test_a_subjects_folder_stays_in_one_split(root):
    for number, images in enumerate(np.split(IMAGES, 10)):
        pictures(root / "ab"[number % 2] / f"subject{number}", images)
    sizes = projected(root, group="folder").summary["sizes"]
    assert sizes == {"train": 24, "validation": 8, "test": 8}


@pytest.mark.parametrize(
    "settings",
    [{"variables": ["a"]}, {"labels": "a"}, {"group": "a"}, {"split": "time"}, {"lead": 1}],
    ids=str,
)
def test_a_setting_that_images_cannot_honour_is_refused(root, settings):
    two_classes(root, IMAGES[:8])
    with pytest.raises(SphericalError, match=next(iter(settings))):
        projected(root, **settings)
