import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy_healpix import HEALPix

from spherical.data.fields import open_fields, read
from spherical.errors import SphericalError
from spherical.geometry.healpix import healpix

NSIDE, PIXELS = 4, 192


def write(path, columns, **keys):
    table = fits.BinTableHDU.from_columns(columns)
    for key, value in ({"PIXTYPE": "HEALPIX", "ORDERING": "RING", "NSIDE": NSIDE} | keys).items():
        if value is not None:
            table.header[key] = value
    table.writeto(path)
    return path


def column(values, name="T", kind="E", width=1, **more):
    return fits.Column(name, f"{width}{kind}", array=np.reshape(values, (-1, width)), **more)


@pytest.mark.parametrize("order", ["ring", "nested"])
@pytest.mark.parametrize(("name", "width"), [("a.fits", 1), ("a.FITS", 64), ("a.fits.gz", PIXELS)])
def test_each_value_lies_where_astropy_healpix_puts_it(tmp_path, order, name, width):
    xyz = np.stack(HEALPix(NSIDE, order).healpix_to_xyz(np.arange(PIXELS)), axis=-1)
    columns = [column(xyz[:, k], "XYZ"[k], "D", width, unit="K") for k in range(3)]
    fields = read(write(tmp_path / name, columns, ORDERING=order.upper()))
    assert (fields.names, fields.units) == (["X", "Y", "Z"], ["K"] * 3)
    np.testing.assert_array_equal(fields.values, xyz[None])
    np.testing.assert_allclose(fields.grid.points, xyz, atol=1e-12)
    picked = read(tmp_path / name, variables=["Z", "X"])
    np.testing.assert_array_equal(picked.values[0], xyz[:, [2, 0]])
    assert picked.unused == ["Y"]


def test_fill_values_are_missing(tmp_path):
    values = np.arange(PIXELS, dtype=float)
    values[:3] = -1.6375e30, np.float32(-1.6375e30), -999.9
    counts = column(np.arange(PIXELS), "N", "I", null=7)
    path = write(
        tmp_path / "a.fits", [column(values), column(values, "D", "D"), counts], BAD_DATA=-999.9
    )
    missing = np.isnan(read(path).values[0]).T
    assert [np.flatnonzero(channel).tolist() for channel in missing] == [[0, 1, 2], [0, 1, 2], [7]]
    assert read(path, variables="T").values.dtype == np.float32


def test_a_partial_sky_is_missing_elsewhere(tmp_path):
    columns = [column([9, 2, 100], "PIXEL", "J"), column([1.0, 2.0, 3.0])]
    fields = read(write(tmp_path / "a.fits", columns, INDXSCHM="EXPLICIT"))
    assert fields.names == ["T"]
    assert fields.values[0, [9, 2, 100], 0].tolist() == [1, 2, 3]
    assert np.isnan(fields.values).sum() == PIXELS - 3
    columns[0] = column([9, -2, 100], "PIXEL", "J")
    with pytest.raises(SphericalError, match=r"b\.fits.*PIXEL, must number pixels"):
        read(write(tmp_path / "b.fits", columns, INDXSCHM="EXPLICIT"))


def test_a_table_with_a_map_in_each_row_holds_many_examples(tmp_path):
    maps = np.random.default_rng(0).normal(size=(5, PIXELS))
    kinds = fits.Column("KIND", "5A", array=["a", "bb", "a", "bb", "ccc"])
    file = open_fields(write(tmp_path / "a.fits", [kinds, column(maps, "T", "D", PIXELS)], RUN=3))
    assert (file.shape, file.unused) == ((5, PIXELS, 1), ["KIND"])
    np.testing.assert_array_equal(file[[1, 4]][..., 0], maps[[1, 4]])
    assert file.per_example("KIND").tolist() == ["a", "bb", "a", "bb", "ccc"]
    assert file.per_example("run").tolist() == [3] * 5
    with pytest.raises(SphericalError, match=r"a\.fits.*no header key 'T'"):
        file.per_example("T")


def test_a_missing_order_is_asked_for_and_a_stated_one_is_not_overruled(tmp_path):
    bare = write(tmp_path / "bare.fits", [column(np.ones(PIXELS))], ORDERING=None, NSIDE=None)
    with pytest.raises(SphericalError, match=r"bare\.fits.*no ORDERING.*nside: 4"):
        read(bare)
    nested = healpix(NSIDE, "nested")
    assert read(bare, grid=nested.spec).grid is nested
    with pytest.raises(SphericalError, match=r"ring\.fits.*not the nside-4 nested"):
        read(write(tmp_path / "ring.fits", [column(np.ones(PIXELS))]), grid=nested)


@pytest.mark.parametrize(
    ("count", "keys", "cause"),
    [
        (100, {}, "100 values a column, not 192"),
        (100, {"NSIDE": None}, "no HEALPix map"),
        (PIXELS, {"ORDERING": "NUNIQ"}, "ORDERING is NUNIQ"),
    ],
)
def test_an_unsuitable_table_is_named(tmp_path, count, keys, cause):
    with pytest.raises(SphericalError, match=rf"a\.fits.*{cause}"):
        read(write(tmp_path / "a.fits", [column(np.ones(count))], **keys))


def test_an_image_is_no_map(tmp_path):
    fits.PrimaryHDU(np.ones((8, 24))).writeto(tmp_path / "a.fits")
    with pytest.raises(SphericalError, match=r"a\.fits.*an image of shape \(8, 24\)"):
        read(tmp_path / "a.fits")


@pytest.mark.parametrize("name", ["cut.fits", "cut.fits.gz"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    noise = np.random.default_rng(0).normal(size=PIXELS)
    whole = write(tmp_path / "a.fits", [column(noise)]).read_bytes()
    cut = gzip.compress(whole)[:-300] if name.endswith("gz") else whole[:6000]
    (tmp_path / name).write_bytes(cut)
    with pytest.raises(SphericalError, match=rf"{name}.*damaged"):
        read(tmp_path / name)
