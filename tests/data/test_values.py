"""Values keep their meaning: units, offsets, missing data and vectors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import spherical
from spherical import SphericalError
from spherical.data.sources import Sources
from spherical.data.values import as_values
from spherical.geometry.rotations import random_rotations
from tests.conftest import FIXTURES

LABELS = np.arange(48) % 2
GRID = spherical.latlon(np.linspace(90, -90, 13), np.arange(24) * 15.0)
SMALL = {"dim": 4, "lmax": 3, "classes": 2}
EXACT = {"widths": [2], "bands": [3], "knots": [2], "features": 4, "classes": 2, "band_limit": 4}


def examples(kind):
    """Two channels of noise. In class 1, the second has a pattern too."""
    shape = {"grid": (len(GRID),), "equirectangular": (8, 16), "equidistant": (8, 8)}[kind]
    values = np.random.default_rng(0).normal(size=(len(LABELS), *shape, 2))
    pattern = 3 * np.cos(np.linspace(0, 2 * np.pi, np.prod(shape))).reshape(shape)
    values[..., 1] += np.multiply.outer(LABELS, pattern)
    return values


def trained(values, kind="grid", **settings):
    torch.manual_seed(0)
    where = {"grid": GRID} if kind == "grid" else {"projection": {"map": kind}}
    model = spherical.make_model("spectral", channels=2, band_limit=4, **where, **SMALL, **settings)
    spherical.fit(model, values, LABELS, epochs=4, batch_size=16, optimiser="adamw")
    return model


pytestmark = pytest.mark.filterwarnings("ignore:band_limit 4 keeps")


@pytest.mark.parametrize("kind", ["grid", "equirectangular", "equidistant"])
def test_units_and_offsets_change_nothing(kind):
    plain = examples(kind)
    found = []
    for values in plain, plain * [900, 1e-9] + [1e5, 2.7255]:
        model = trained(values, kind)
        found.append(model(model.project(values)).detach())
        assert spherical.evaluate(model, values, LABELS)["canonical_acc"] > 0.9
    torch.testing.assert_close(*found, atol=2e-2, rtol=0)


def test_statistics_are_weighted_by_area_and_leave_out_what_is_missing():
    z = np.tile(GRID.points[:, 2], (len(LABELS), 1))
    values = np.stack([5 + z, np.where(z < 0, 9.97e36, z + LABELS[:, None])], axis=-1)
    config = trained(values, masked=True).config
    assert config.input_mean[0] == pytest.approx(5)
    assert config.input_std[0] == pytest.approx(3**-0.5, rel=0.02)
    assert config.input_mean[1] == pytest.approx(1, abs=0.08)
    assert config.input_range[1] == pytest.approx([0, 2], abs=1e-9)


@pytest.mark.parametrize("fill", [-1.6375e30, 9.96921e36, 9.97e36, 1e20, -9.99e33, np.nan])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fill_values_are_missing(fill, dtype):
    values = np.array([1.5, fill, 3e21], dtype)
    assert np.isnan(as_values(values)).tolist() == [False, True, False]
    assert np.array_equal(values, np.array([1.5, fill, 3e21], dtype), equal_nan=True)
    with pytest.raises(SphericalError, match=r"missing values.*masked=True"):
        spherical.make_model("mlp").project(np.full((1, 4, 4), fill, dtype))


def test_a_masked_array_is_missing_where_it_is_masked():
    assert np.isnan(as_values(np.ma.masked_equal([1, -5], -5))).tolist() == [False, True]


def test_a_number_that_may_stand_for_missing_data_is_asked_about():
    values = examples("grid") + 280
    values[::5, :9, 1] = -999
    with pytest.raises(SphericalError, match=r"channel 1 holds -999, far from all"):
        trained(values)
    depths = np.round(examples("grid") * 400).clip(min=-999)
    assert trained(depths).config.input_range[0][0] == -999


def test_the_model_is_told_where_values_are_missing():
    values = examples("grid")[:1].repeat(len(LABELS), axis=0)
    # The classes differ only in whether an unremarkable part is there.
    values[:, GRID.points[:, 0] > 0.3] = 0
    values[np.ix_(LABELS == 1, GRID.points[:, 0] > 0.3)] = np.nan
    model = trained(values, masked=True)
    assert spherical.evaluate(model, values, LABELS)["rotated_acc"] == 1
    filled = np.nan_to_num(values, nan=-1.6375e30)
    assert model(filled).argmax(dim=1).tolist() == LABELS.tolist()


@given(st.integers(0, 99))
def test_a_mask_turns_with_its_field(seed):
    model = spherical.make_model("mlp", grid=GRID, masked=True, band_limit=6)
    rotation = random_rotations(1, seed)
    values = np.where(GRID.points[:, 2] > 0.1, np.nan, 3.0)[None]
    turned, height = model.project(values, rotation)[0].numpy(), (GRID.points @ rotation[0])[:, 2]
    assert np.isnan(turned[height > 0.3]).all()
    np.testing.assert_allclose(turned[height < -0.1], 3, atol=1e-4)


def wind(points, axes):
    """East and north of a smooth field that has both divergence and curl."""
    vectors = np.cross([0.3, -1, 0.5], points) + points[:, :1] * [0.2, 1, -0.7]
    south, east = np.einsum("apx,px->ap", axes, vectors)
    return np.stack([east, -south], axis=-1)


@given(st.integers(0, 99), st.sampled_from([1, -1]))
def test_a_pair_of_channels_turns_as_a_vector(seed, handedness):
    model = spherical.make_model("exact", grid=GRID, channels=2, vectors=[(0, 1)], **EXACT).double()
    rotation = handedness * random_rotations(1, seed)[0]
    values = wind(GRID.points, GRID.tangent_axes)[None]
    expected = wind(GRID.points @ rotation, GRID.tangent_axes @ rotation)[None]
    np.testing.assert_allclose(model.project(values, rotation), expected, atol=1e-9)
    if handedness > 0:
        torch.testing.assert_close(model(expected), model(values))


def test_raw_values_get_the_answers_that_evaluation_counts():
    values = examples("grid")
    values[::3, 40:90, 0] = np.nan
    model = trained(values, masked=True, vectors=[[1, 0]])
    fields = model.projection.sample(model.projection.encode(values)[:])
    torch.testing.assert_close(model(values), model.outputs(fields), atol=1e-4, rtol=0)


def test_polar_rotations_keep_the_pole():
    model = spherical.make_model("mlp", rotations="polar")
    rotations = model.projection.random_rotations(5, 0)
    np.testing.assert_allclose(rotations[:, 2], [[0, 0, 1]] * 5, atol=1e-12)
    assert np.ptp(rotations[:, 0, 0]) > 0.5


@pytest.mark.parametrize("kind", [np.float32, np.int64])
def test_a_model_of_images_refuses_other_units_everywhere(digits, kind):
    model, (images, labels) = spherical.load(FIXTURES / "mlp.pt"), digits
    for call in (
        lambda: model.project(images[:1].astype(kind)),
        lambda: spherical.evaluate(model, images.astype(kind), labels),
        lambda: spherical.fit(model, images.astype(kind), labels),
    ):
        with pytest.raises(SphericalError, match=r"from 0 to 255, but .* 0 to 1: .* other units"):
            call()
    torch.testing.assert_close(model.project(images[:9] / 255), model.project(images[:9]))


def test_a_model_of_other_units_refuses_images_celsius_and_shrunken_values():
    kelvin = 280 + 9 * examples("equirectangular")
    model = trained(kelvin, "equirectangular")
    with pytest.raises(SphericalError, match="uint8 values are scaled"):
        model.project(kelvin.astype(np.uint8))
    for wrong in kelvin - 273.15, 280 + (kelvin - 280) / 255, 280 + (kelvin[:1] - 280) / 1e6:
        with pytest.raises(SphericalError, match="other units"):
            model.project(wrong)
    with pytest.raises(SphericalError, match="transposed"):
        model.project(kelvin.swapaxes(1, 2))
    with pytest.raises(SphericalError, match=r"16 channel.*channels=2"):
        model.project(np.moveaxis(kelvin, -1, 1))


def test_the_share_of_variance_that_the_band_keeps_has_its_closed_form():
    z = GRID.points[:, 2]
    values = (7 + 3**0.5 * z + 2 * 7**0.5 * (5 * z**3 - 3 * z) / 2)[None]
    model = spherical.make_model("mlp", grid=GRID, band_limit=2)
    assert model.projection.kept_variance(values) == pytest.approx([0.2], abs=0.02)
    with pytest.warns(UserWarning, match=r"keeps at most \d\d% "):
        spherical.fit(model, values.repeat(2, axis=0), [0, 1], epochs=1)


@pytest.mark.parametrize("convert", [np.asarray, torch.Tensor.double, torch.Tensor.tolist])
def test_signals_of_any_kind_get_the_same_logits(digits, convert):
    model = spherical.load(FIXTURES / "spectral.pt")
    signals = model.project(digits[0][:3])
    torch.testing.assert_close(model(convert(signals)), model(signals), atol=1e-4, rtol=0)


def test_sources_on_disk_are_those_in_memory(digits, tmp_path):
    projection = spherical.make_model("mlp").projection
    images, rows = np.tile(digits[0], (3, 1, 1))[:, ::-1], np.array([2999, 0, 2700])
    projection.encode(images, into=tmp_path / "sources.npy")
    assert Sources.open(tmp_path / "sources.npy")[rows].equal(projection.encode(images)[rows])
