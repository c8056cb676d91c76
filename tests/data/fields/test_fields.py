import sys

import numpy as np
import pytest

from spherical.data.fields import SUFFIXES, holds_fields, read
from spherical.errors import SphericalError
from spherical.geometry.healpix import healpix
from spherical.geometry.latlon import panorama


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"<html>Please log in</html>" * 20])
def test_a_file_that_is_not_what_its_name_says_is_named(tmp_path, suffix, content):
    (path := tmp_path / f"download{suffix}").write_bytes(content)
    with pytest.raises(SphericalError, match=f"download{suffix}"):
        read(path, grid=healpix(1))


@pytest.mark.parametrize(
    ("name", "module", "library", "extra"),
    [
        ("a.fits", "fits", "astropy.io", "fits"),
        ("a.nc", "netcdf", "xarray", "netcdf"),
        ("a.zarr", "netcdf", "zarr", "netcdf"),
        ("a.gii", "cortex", "nibabel", "gifti"),
    ],
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, module, library, extra):
    (tmp_path / name).touch()
    monkeypatch.delitem(sys.modules, f"spherical.data.fields.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(SphericalError, match=rf'{name} needs {library}.*install "\.\[{extra}\]"'):
        read(tmp_path / name)


def test_formats_go_by_the_suffix(tmp_path):
    names = "a.FITS", "lh.curv.gii.gz", "a.zarr/", "a.npy", "a.png", "a.gz"
    assert [holds_fields(name) for name in names] == [True] * 3 + [False] * 3
    with pytest.raises(SphericalError, match=r"a\.nc does not exist"):
        read(tmp_path / "a.nc")
    with pytest.raises(SphericalError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(SphericalError, match="no known format"):
        read(__file__)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((32,), (1, 32, 1)),
        ((3, 32), (3, 32, 1)),
        ((32, 2), (1, 32, 2)),
        ((4, 8), (1, 32, 1)),
        ((1, 4, 8), (1, 32, 1)),
        ((3, 4, 8, 2), (3, 32, 2)),
    ],
)
def test_a_bare_array_lies_on_the_grid_that_is_given(tmp_path, shape, expected):
    array = np.random.default_rng(0).normal(size=shape)
    np.save(tmp_path / "a.npy", np.asfortranarray(array))
    values = read(tmp_path / "a.npy", grid=panorama(4)).values
    np.testing.assert_array_equal(values, array.reshape(expected), strict=True)


def test_a_bare_arrays_order_and_axes_are_never_guessed(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones((3, 2, 48)))
    with pytest.raises(SphericalError, match=r"a\.npy.*nside: 2, order: ring}, or order: nested"):
        read(path)
    with pytest.raises(SphericalError, match="takes nside and order"):
        read(path, grid={"kind": "healpix", "nside": 2})
    with pytest.raises(SphericalError, match=r"a\.npy.*\(3, 2, 48\).*needs \(\[n,\] 48"):
        read(path, grid=healpix(2))
