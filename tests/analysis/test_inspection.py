import json

import numpy as np
import pytest
import typer
from PIL import Image
from scipy.special import eval_legendre

from spherical.analysis import inspection
from spherical.analysis.inspection import variance_degree
from spherical.cli.data import inspect
from spherical.errors import SphericalError
from spherical.geometry import gaps
from spherical.geometry.healpix import healpix
from spherical.geometry.icosphere import icosphere
from spherical.geometry.latlon import panorama
from tests.data.fields.test_netcdf import climate, saved


def waves(grid, shares):
    """Zonal harmonics about a slanted axis, which hold these shares of the variance."""
    cosine = grid.points @ [0.6, 0, 0.8]
    return sum(
        (share * (2 * n + 1)) ** 0.5 * eval_legendre(n, cosine) for n, share in shares.items()
    )


def run(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    app([*map(str, arguments)], standalone_mode=False)


@pytest.mark.parametrize("grid", [healpix(8), panorama(24), icosphere(3)], ids=str)
@pytest.mark.parametrize(("last", "degree"), [(0.008, 5), (0.012, 9)])
def test_the_degree_holds_99_per_cent_of_the_variance(grid, last, degree):
    values = 2.7255 + 1e-9 * waves(grid, {2: 0.5, 5: 0.5 - last, 9: last})
    found = variance_degree(values[None], grid)
    assert found == {"degree": degree, "share": pytest.approx(1 - last * (degree < 9), abs=5e-4)}


def test_a_masks_edge_adds_no_degrees():
    grid = healpix(8)
    values = np.where(abs(grid.points[:, 2]) < 0.3, np.nan, 280 + waves(grid, {2: 0.5, 5: 0.5}))
    assert variance_degree(np.stack([values, np.nan * values]), grid)["degree"] == 5


def test_noise_is_beyond_the_grid_and_a_constant_has_no_degree():
    found = variance_degree(np.random.default_rng(0).normal(size=(20, 192)), healpix(4))
    assert found["share"] == pytest.approx(((found["degree"] + 1) ** 2 - 1) / 191, abs=0.04)
    assert variance_degree(np.full((1, 192), 0.1), healpix(4))["degree"] is None


def test_inspect_describes_and_draws_a_file_and_replaces_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = climate()
    data.u[:, :, 0] = np.nan
    saved(data, tmp_path / "winds.nc")
    (tmp_path / "winds.png").write_text("mine")
    with pytest.raises(SphericalError, match=r"winds\.png exists; pass --force"):
        run("winds.nc", "--picture", "winds.png")
    run("winds.nc", "--variables", "u", "--json")
    found = json.loads(capsys.readouterr().out)
    [channel] = found["channels"]
    assert (channel["min"], channel["max"], channel["missing"]) == (data.u.min(), data.u.max(), 0.2)
    assert (found["examples"], found["unused"], found["picture"]) == (12, ["v"], "winds-2.png")
    assert (tmp_path / "winds.png").read_text() == "mine"

    monkeypatch.setattr(inspection, "RANGE_VALUES", 200)
    run("winds.nc", "--variables", "u", "--force")
    text = capsys.readouterr().out
    for words in "5 × 8", "4 time × 3 level", "2001-01-30 to 2001-02-02", "m/s", "from 5 of the":
        assert words in text
    assert Image.open(tmp_path / "winds.png").format == "PNG"


def test_a_very_fine_grid_gives_the_same_degree_without_refits(monkeypatch):
    monkeypatch.setattr(gaps, "FINE_POINTS", 4000)
    monkeypatch.setattr(gaps, "BLOCK_NSIDES", (16, 16))
    monkeypatch.setattr(inspection, "FINE_FROM", 15)
    grid = healpix(32)
    values = np.where(abs(grid.points[:, 2]) < 0.1, np.nan, 280 + waves(grid, {2: 0.5, 5: 0.5}))
    assert variance_degree(values[None], grid)["degree"] == 5
