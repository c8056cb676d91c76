import nibabel
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from nibabel import freesurfer

from spherical.data.fields import read, write_like
from spherical.errors import SphericalError
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import panorama
from tests.data.fields import test_cortex, test_fits, test_netcdf


def round_trip(source, target, channels=2, **options):
    """Write noise with a hole like ``source``, and check that it reads back in the same places."""
    fields = read(source, **options)
    values = np.random.default_rng(0).normal(size=(*fields.values.shape[:2], channels)).astype("f4")
    values[0, 3] = np.nan
    write_like(source, target, values, ["p", "q"][:channels], ["K", ""][:channels], **options)
    again = read(target, **options)
    np.testing.assert_array_equal(again.values, values)
    np.testing.assert_array_equal(again.times, fields.times)
    assert again.grid.matches(fields.grid)
    return again


@pytest.mark.parametrize(("name", "count", "width"), [("b.fits", 1, 64), ("b.fits.gz", 3, 192)])
def test_fits_keeps_its_order_and_frame(tmp_path, name, count, width):
    maps = [test_fits.column(np.ones((count, 192)), width=width)]
    source = test_fits.write(tmp_path / "a.fits", maps, ORDERING="NESTED", COORDSYS="G")
    again = round_trip(source, tmp_path / name)
    assert (again.names, again.units) == (["p", "q"], ["K", ""])
    table, header = fits.getdata(tmp_path / name, header=True)
    assert header["COORDSYS"] == "G" and table["p"].ravel()[3] == np.float32(-1.6375e30)


@pytest.mark.parametrize(
    ("first", "second"), [("a.nc", "b.nc"), ("a.nc", "b.zarr"), ("a.zarr", "b.nc")]
)
def test_netcdf_keeps_its_axes_and_coordinates(tmp_path, first, second):
    data = test_netcdf.climate().transpose("level", "lon", "time", "lat")
    data = data.assign_coords(lat_bnds=(("lat", "bnds"), np.zeros((5, 2))))
    data.lat.attrs["bounds"] = "lat_bnds"
    source = test_netcdf.saved(data, tmp_path / first)
    for _ in "written", "and replaced":
        assert sorted(round_trip(source, tmp_path / second).units) == ["", "K"]
    options = {"consolidated": False} if second.endswith("zarr") else {}
    with xr.open_dataset(tmp_path / second, **options) as written:
        assert written.p.dims == data.u.dims and written.coords.identical(data.coords)
    assert sorted(path.name for path in tmp_path.iterdir()) == [first, second]


def test_cells_keep_their_mapping_and_labels_stay_whole(tmp_path):
    crs = (), 0, {"grid_mapping_name": "healpix", "indexing_scheme": "nested"}
    source = test_netcdf.saved(
        xr.Dataset({"t": ("cell", np.ones(48)), "crs": crs}), tmp_path / "a.nc"
    )
    write_like(source, tmp_path / "b.nc", np.arange(48).reshape(1, 48, 1), ["label"])
    assert read(tmp_path / "b.nc").grid is healpix(2, "nested")
    assert xr.load_dataset(tmp_path / "b.nc").label.dtype == np.int32


@pytest.mark.parametrize("frames", [1, 3])
def test_gifti_keeps_its_hemisphere(tmp_path, frames):
    source = test_cortex.write(
        tmp_path / "a.gii",
        *np.ones((frames, 42), "f4"),
        intent="time series",
        AnatomicalStructurePrimary="CortexLeft",
    )
    assert round_trip(source, tmp_path / "b.gii.gz", grid=icosphere(1)).names == ["p", "q"]
    assert nibabel.load(tmp_path / "b.gii.gz").meta["AnatomicalStructurePrimary"] == "CortexLeft"


@pytest.mark.parametrize("name", ["lh.curv", "lh.mgz"])
def test_freesurfers_files_hold_one_channel(tmp_path, name):
    freesurfer.write_morph_data(source := tmp_path / "lh.thickness", np.ones(42))
    round_trip(source, tmp_path / name, channels=1, grid=icosphere(1))
    before = (tmp_path / name).read_bytes()
    with pytest.raises(SphericalError, match=rf"{name}.*one channel, not 2; name a \.gii"):
        round_trip(source, tmp_path / name, grid=icosphere(1))
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    ("shape", "channels", "expected"),
    [((32,), 1, (32,)), ((3, 4, 8), 2, (3, 4, 8, 2)), ((3, 32, 5), 1, (3, 32, 1))],
)
def test_an_array_keeps_its_axes(tmp_path, shape, channels, expected):
    np.save(tmp_path / "a.npy", np.ones(shape))
    round_trip(tmp_path / "a.npy", tmp_path / "b.npy", channels, grid=panorama(4))
    assert np.load(tmp_path / "b.npy").shape == expected


def test_the_source_need_not_have_the_models_channel_names(tmp_path):
    np.save(source := tmp_path / "a.npy", np.ones(12))
    values = np.arange(12).reshape(1, 12, 1)
    write_like(source, tmp_path / "b.npy", values, ["label"], variables=["T"], grid=healpix(1))
    assert np.load(tmp_path / "b.npy").tolist() == [*range(12)]


@pytest.mark.parametrize(
    ("name", "points", "cause"),
    [
        ("a.npy", 12, "is the input"),
        ("b.nc", 12, "format of a.npy"),
        ("b.npy", 11, "must have shape"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, points, cause):
    np.save(source := tmp_path / "a.npy", np.ones(12))
    with pytest.raises(SphericalError, match=cause):
        write_like(source, tmp_path / name, np.zeros((1, points, 1)), ["p"], grid=healpix(1))
    assert [*tmp_path.iterdir()] == [source] and np.load(source).all()
