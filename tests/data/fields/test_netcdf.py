import tracemalloc

import netCDF4
import numpy as np
import psutil
import pytest
import xarray as xr

from spherical.data.fields import open_fields, read
from spherical.errors import SphericalError
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import latlon

LATITUDES, LONGITUDES = np.linspace(90, -90, 5), np.arange(-180.0, 180, 45)
DAYS = np.arange("2001-01-30", "2001-02-03", dtype="M8[D]").astype("M8[ns]")


def climate():
    values = np.random.default_rng(0).normal(size=(2, 4, 3, 5, 8))
    axes = "time", "level", "lat", "lon"
    return xr.Dataset(
        {"u": (axes, values[0], {"units": "m/s"}), "v": (axes, values[1])},
        {"time": DAYS, "level": [850, 500, 200], "lat": LATITUDES, "lon": LONGITUDES},
    )


def saved(dataset, path, **options):
    if path.suffix == ".zarr":
        dataset.to_zarr(path, consolidated=False, **options)
    else:
        dataset.to_netcdf(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_further_axes_are_flattened_in_the_files_order(tmp_path, name):
    data = climate().assign(kind=("time", np.array(["wet", "dry", "dry", "wet"], object)))
    file = open_fields(saved(data, tmp_path / name), variables=["v", "u"])
    expected = np.stack([data.v, data.u], axis=-1).reshape(12, 40, 2)
    assert (file.shape, file.units, file.unused) == ((12, 40, 2), ["", "m/s"], ["kind"])
    for rows in slice(None), slice(2, 4), slice(5, 5), [0, 4, 8, 9], [7, 1, 7], -1:
        np.testing.assert_array_equal(file[rows], expected[rows])
    np.testing.assert_array_equal(file.times, DAYS.repeat(3))
    assert file.per_example("kind").tolist() == ["wet"] * 3 + ["dry"] * 6 + ["wet"] * 3
    assert file.per_example("level").tolist() == [850, 500, 200] * 4
    assert file.per_example("time.month").tolist() == [1] * 6 + [2] * 6
    with pytest.raises(SphericalError, match=f"{name}.*no variable 'u' with one value for each"):
        file.per_example("u")


@pytest.mark.parametrize(
    ("names", "attributes"),
    [
        (("Latitude", "Longitude"), ({}, {})),
        (("Y", "X"), ({"units": "degree_north"}, {"units": "degrees_E"})),
        (("y", "x"), ({"axis": "Y", "units": "degrees"}, {"axis": "X", "units": "degrees"})),
        (("a", "b"), ({"standard_name": "latitude"}, {"standard_name": "longitude"})),
    ],
)
def test_axes_are_found_in_any_order_by_name_or_attribute(tmp_path, names, attributes):
    up, around = np.meshgrid(np.radians(LATITUDES), np.radians(LONGITUDES))
    data = xr.Dataset(
        {"east": ((names[1], "member", names[0]), (np.cos(up) * np.sin(around))[:, None])},
        {n: (n, v, a) for n, v, a in zip(names, (LATITUDES, LONGITUDES), attributes, strict=True)},
    )
    fields = read(saved(data, tmp_path / "a.nc"))
    np.testing.assert_allclose(fields.values[0, :, 0], fields.grid.points[:, 1], atol=1e-12)
    assert fields.times is None


def test_packed_integers_keep_every_step_and_fill_values_are_missing(tmp_path):
    steps = np.arange(40, dtype="i2").reshape(5, 8)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, values in ("lat", LATITUDES), ("lon", LONGITUDES):
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", name)[:] = values
        packed = file.createVariable("packed", "i2", ("lat", "lon"), fill_value=3)
        packed[:] = steps
        packed.setncatts({"scale_factor": np.float32(2**-12), "add_offset": np.float32(1e5)})
        packed.valid_max = np.int16(38)
        for kind in "i2", "f4":
            file.createVariable(f"unfinished_{kind}", kind, ("lat", "lon"))[:4] = steps[:4]
    values = read(tmp_path / "a.nc").values[0]
    counted = np.arange(40.0)
    expected = np.where(np.isin(counted, [3, 39]), np.nan, 1e5 + counted / 4096)
    np.testing.assert_array_equal(values[:, 0], expected)
    np.testing.assert_array_equal(values[:, 1:].T, [np.where(counted < 32, counted, np.nan)] * 2)


@pytest.mark.parametrize(
    ("attributes", "last"),
    [
        ({"units": "days since 2001-02-27", "calendar": "360_day"}, "2001-02-30 00:00:00"),
        ({"units": "months since 1960-01-01"}, "3"),
    ],
)
def test_any_calendar_gives_times_in_order(tmp_path, attributes, last):
    data = climate().isel(level=0).assign_coords(time=("time", [2, 0, 1, 3], attributes))
    times = read(saved(data, tmp_path / "a.nc")).times
    assert (times.argsort().tolist(), str(times[-1])) == ([1, 2, 0, 3], last)


def test_bounds_are_no_fields_and_a_constant_field_is_repeated(tmp_path):
    data = climate().assign(
        lat_bnds=(("lat", "bnds"), np.zeros((5, 2))),
        area=(("lat", "lon"), np.ones((5, 8))),
        land=(("lat", "lon"), np.eye(5, 8, dtype="u1")),
        zonal=(("time", "lat"), np.ones((4, 5))),
    )
    data.lat.attrs["bounds"], data.u.attrs["cell_measures"] = "lat_bnds", "area: area"
    fields = read(saved(data, tmp_path / "a.nc"))
    assert (fields.names, fields.unused) == (["u", "v", "land"], ["zonal"])
    np.testing.assert_array_equal(fields.values[..., 2], [np.eye(5, 8).ravel()] * 12)


def test_variables_whose_axes_conflict_must_be_chosen(tmp_path):
    data = climate().assign(soil=(("depth", "lat", "lon"), np.ones((2, 5, 8), "f4")))
    path = saved(data, tmp_path / "a.nc")
    with pytest.raises(SphericalError, match=r"a\.nc.*soil\(depth, lat, lon\).*`variables`"):
        read(path)
    soil = read(path, variables="soil").values
    assert (soil.shape, soil.dtype) == ((2, 40, 1), np.float32)
    with pytest.raises(SphericalError, match="no field 'w'; its fields are u, v, soil"):
        read(path, variables="w")


def test_cells_take_their_places_from_coordinates_a_mapping_or_the_user(tmp_path):
    x, y, z = icosphere(1).points.T
    radians = {"units": "radian"}
    places = {"clat": ("cell", np.arcsin(z), radians), "clon": ("cell", np.arctan2(y, x), radians)}
    fields = read(saved(xr.Dataset({"z": ("cell", z), **places}), tmp_path / "a.nc"))
    assert fields.names == ["z"] and fields.grid.matches(icosphere(1))

    cells = xr.Dataset({"t": (("cell", "time"), np.ones((48, 60)))})
    crs = (), 0, {"grid_mapping_name": "healpix", "healpix_nside": 2, "healpix_order": "nest"}
    assert read(saved(cells.assign(crs=crs), tmp_path / "b.nc")).grid is healpix(2, "nested")
    with pytest.raises(SphericalError, match=r"c\.nc.*no latitude and longitude.*`grid`"):
        read(saved(cells, tmp_path / "c.nc"))
    assert read(tmp_path / "c.nc", grid=healpix(2)).values.shape == (60, 48, 1)


def test_a_stores_channels_are_in_the_order_of_their_names(tmp_path):
    data = climate().isel(time=0, level=0)
    path = saved(xr.Dataset({name: data.u for name in "fbdace"}), tmp_path / "a.zarr")
    assert read(path).names == [*"abcdef"]


def test_a_storms_track_is_not_taken_for_the_grid(tmp_path):
    track = {
        name: ("level", [10.0, 20.0, 30.0], {"units": units})
        for name, units in [("a", "degrees_north"), ("b", "degrees_east"), ("c", "hPa")]
    }
    fields = read(saved(xr.Dataset(track).merge(climate()), tmp_path / "a.nc"))
    assert (fields.values.shape, fields.unused) == ((12, 40, 2), ["a", "b", "c"])


def test_axes_without_coordinates_take_the_users_grid_and_count_their_times(tmp_path):
    data = climate().drop_vars(["lat", "lon", "time"]).transpose(..., "lon", "lat")
    fields = read(saved(data, tmp_path / "a.nc"), grid=latlon(LATITUDES, LONGITUDES))
    np.testing.assert_array_equal(fields.values[..., 0], climate().u.values.reshape(12, 40))
    assert fields.times.tolist() == np.arange(4).repeat(3).tolist()


def test_a_regional_file_is_named(tmp_path):
    with pytest.raises(SphericalError, match=r"a\.nc.*regional"):
        read(saved(climate().isel(lon=slice(3)), tmp_path / "a.nc"))


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_file_that_is_cut_short_is_named(tmp_path, kind):
    path = saved(climate(), tmp_path / "a.nc", format=kind)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(SphericalError, match=r"a\.nc.*(cut short|damaged)"):
        read(path)


def test_files_share_a_grid_and_hold_no_handle(tmp_path):
    files = [open_fields(saved(climate(), tmp_path / f"{n}.nc")) for n in range(2)]
    files[0][:1], files[1].per_example("level")
    assert files[0].grid is files[1].grid
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


def test_only_the_rows_asked_for_are_read(tmp_path):
    values = np.zeros((300, 100, 5, 8), "f4")
    data = xr.Dataset(
        {"t": (("a", "b", "lat", "lon"), values)}, {"lat": LATITUDES, "lon": LONGITUDES}
    )
    path = saved(data, tmp_path / "a.nc")
    open_fields(path)
    tracemalloc.start()
    chunk = open_fields(path)[np.arange(100) * 301]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert chunk.shape == (100, 40, 1) and peak < values.nbytes / 5
