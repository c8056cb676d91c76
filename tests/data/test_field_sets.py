"""Data sets of sky maps, climate fields and brain surfaces."""

import nibabel
import numpy as np
import pytest
from astropy.io import fits
from astropy_healpix import HEALPix

import spherical
from spherical import SphericalError
from spherical.data.dataset import read_labelled
from spherical.data.inputs import InputSpec
from spherical.data.listing import data_files
from spherical.data.settings import DataSettings
from tests.data.stores import MAPS, climate, projected, read, weather


def sky(path, values, order="RING", column="T", unit="K", **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = fits.BinTableHDU.from_columns([fits.Column(column, "E", unit, array=values)])
    nside = round((len(values) / 12) ** 0.5)
    table.header.update(PIXTYPE="HEALPIX", ORDERING=order, NSIDE=nside, **header)
    table.writeto(path)


def test_ring_and_nested_files_are_brought_to_one_order(tmp_path):
    sky(tmp_path / "a/0.fits", MAPS[0])
    sky(tmp_path / "b/0.fits", MAPS[1][HEALPix(2).nested_to_ring(np.arange(48))], "NESTED")
    found = read(tmp_path)
    assert (found.inputs[:][..., 0] == MAPS[:2]).all() and found.targets.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"values": np.ones(192)}, "nside-4"),
        ({"column": "Q"}, r"holds \['Q'\]"),
        ({"unit": "mK"}, "but in mK"),
    ],
)
def test_files_that_disagree_are_named(tmp_path, other, message):
    sky(tmp_path / "a/0.fits", MAPS[0])
    sky(tmp_path / "b/1.fits", **{"values": MAPS[1]} | other)
    with pytest.raises(SphericalError, match=message) as error:
        read(tmp_path)
    assert "1.fits" in str(error.value)


def test_labels_and_groups_come_from_headers(tmp_path):
    for number in range(3):
        sky(tmp_path / f"{number}.fits", MAPS[number], KIND="xyx"[number], RUN=number // 2)
    found = read(tmp_path, labels="KIND", group="RUN")
    assert found.targets.tolist() == ["x", "y", "x"] and found.groups.tolist() == [0, 0, 1]


def test_files_named_as_splits_may_differ_in_their_orders(tmp_path):
    t, u, label = weather(4), weather(4, 1), np.arange(4) % 2
    climate(tmp_path / "test.nc", range(4), t=t, u=u, label=label)
    falling = (67.5, 22.5, -22.5, -67.5)
    climate(tmp_path / "train.nc", range(4), falling, u=u[:, ::-1], t=t[:, ::-1], label=label)
    found = read(tmp_path, labels="label")
    assert found.splits.tolist() == ["test"] * 4 + ["train"] * 4
    assert (found.inputs[:4] == found.inputs[4:]).all() and not found.notes


def test_a_model_finds_its_own_variables_in_its_own_data(tmp_path):
    import xarray as xr

    fields = {name: weather(20, seed) for seed, name in enumerate("tuvq")}
    path = climate(tmp_path / "a.nc", range(20), label=np.arange(20) % 2, **fields)
    with xr.open_dataset(path) as dataset:
        dataset.to_zarr(zarr := tmp_path / "a.zarr", zarr_format=2)
    assert zarr / "u/.zattrs" in data_files(DataSettings(path=str(zarr)))
    store = projected(zarr, variables=["v", "u"], vectors=[["u", "v"]], rotations="polar")
    assert store.config["vectors"] == [[1, 0]] and store.config["rotations"] == "polar"
    assert "not read: q, t" in store.notes and "in order of time" in store.summary["split"]
    inputs, labels, grid = read_labelled(path, spherical.make_model("mlp", **store.config).config)
    assert (inputs[:][..., 1] == fields["u"].reshape(20, 32)).all() and labels.sum() == 10
    assert grid.spec == store.config["grid"]


def test_surfaces_take_their_sphere_from_the_settings_or_from_the_model(tmp_path):
    def gifti(path, values, intent="shape"):
        path.parent.mkdir(parents=True, exist_ok=True)
        array = nibabel.gifti.GiftiDataArray(values.astype("f4"), intent)
        nibabel.GiftiImage(darrays=[array]).to_filename(path)

    root, points = tmp_path / "data", spherical.healpix(2).points
    gifti(root / "sphere.gii", 100 * points, "pointset")
    for number in range(8):
        gifti(root / f"{number % 2}/{number}.shape.gii", MAPS[number])
    with pytest.raises(SphericalError, match="does not say where"):
        read(root)
    store = projected(root, sphere=str(root / "sphere.gii"))
    spec = InputSpec(**{key: store.config[key] for key in InputSpec.model_fields})
    inputs, _, grid = read_labelled(root, spec)
    assert (inputs[:4][..., 0] == MAPS[:8:2]).all() and np.allclose(grid.points, points, atol=1e-6)
    assert "sphere.gii" not in store.notes
