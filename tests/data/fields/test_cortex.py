import numpy as np
import pytest
from nibabel import freesurfer
from nibabel.gifti import GiftiDataArray, GiftiImage, GiftiMetaData

from spherical.data.fields import open_fields, read
from spherical.errors import SphericalError
from spherical.geometry.icosphere import icosphere

VERTICES = 100 * np.random.default_rng(0).permutation(icosphere(1).points).astype("f4")


def write(path, *arrays, intent="shape", names=None, **meta):
    labels = [{"Name": name} for name in names] if names else [{}] * len(arrays)
    parts = [GiftiDataArray(a, intent, meta=m) for a, m in zip(arrays, labels, strict=True)]
    GiftiImage(darrays=parts, meta=GiftiMetaData(meta)).to_filename(path)
    return path


@pytest.fixture
def sphere(tmp_path):
    return write(tmp_path / "sphere.surf.gii.gz", VERTICES, intent="pointset")


@pytest.mark.parametrize("name", ["sub-01.shape.gii", "sub-01.shape.gii.gz"])
def test_arrays_are_channels_named_alike_for_every_subject(tmp_path, sphere, name):
    names = "/subjects/sub-01/lh.curv", "sub-01_Thickness", "depth"
    path = write(tmp_path / name, *VERTICES.T, names=names, Group="control")
    file = open_fields(path, sphere=sphere)
    assert file.names == ["lh.curv", "Thickness", "depth"]
    np.testing.assert_allclose(file[0], 100 * file.grid.points, atol=1e-4)
    assert file.per_example("Group").tolist() == ["control"]
    assert read(path, sphere=sphere).grid is file.grid


def test_the_frames_of_a_time_series_are_examples(tmp_path, sphere):
    path = write(tmp_path / "a.func.gii", *VERTICES.T, intent="time series")
    np.testing.assert_array_equal(read(path, sphere=sphere).values[..., 0], VERTICES.T)


def test_a_file_that_is_written_again_is_read_again(tmp_path, sphere):
    for channels in 1, 2:
        path = write(tmp_path / "a.gii", *VERTICES.T[:channels])
        assert read(path, sphere=sphere).names == ["0", "1"][:channels]


def test_freesurfers_own_files(tmp_path):
    freesurfer.write_geometry(tmp_path / "lh.sphere.reg", VERTICES, np.array([[0, 1, 2]]))
    freesurfer.write_morph_data(tmp_path / "lh.thickness", VERTICES[:, 2])
    freesurfer.MGHImage(VERTICES[:, None, None], np.eye(4)).to_filename(tmp_path / "lh.mgz")
    fields = read(tmp_path / "lh.thickness", sphere=tmp_path / "lh.sphere.reg")
    assert fields.names == ["thickness"]
    np.testing.assert_allclose(fields.values[0, :, 0], 100 * fields.grid.points[:, 2], atol=1e-4)
    frames = read(tmp_path / "lh.mgz", sphere=tmp_path / "lh.sphere.reg")
    np.testing.assert_array_equal(frames.values[..., 0], VERTICES.T)


def test_the_wrong_or_no_sphere_is_named(tmp_path, sphere):
    values = write(tmp_path / "a.gii", VERTICES[:, 0])
    pial = write(tmp_path / "pial.gii", VERTICES * np.float32([1, 2, 1]), intent="pointset")
    fewer = write(tmp_path / "fewer.gii", VERTICES[:30, 0])
    for path, surface, message in [
        (values, None, r"a\.gii.*give `sphere`"),
        (values, pial, r"pial\.gii.*do not lie on a sphere"),
        (values, values, r"a\.gii.*no vertices"),
        (values, tmp_path / "absent.gii", r"absent\.gii.*does not exist"),
        (fewer, sphere, r"fewer\.gii.*30 values.*42 points"),
        (sphere, None, r"sphere\.surf\.gii\.gz.*a surface, with no values"),
    ]:
        with pytest.raises(SphericalError, match=message):
            read(path, sphere=surface)
