"""Every model on every grid, with the same weights."""

import numpy as np
import pytest
import torch

import spherical
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from tests.conftest import FIXTURES

GRIDS = {
    "healpix": lambda: spherical.healpix(8, order="nested"),
    "poles": lambda: spherical.latlon(np.linspace(-90, 90, 25), np.arange(-180, 180, 10)),
    "points": lambda: spherical.points(
        100 * spherical.icosphere(3).points @ spherical.random_rotations(1, 0)[0]
    ),
}
MODELS = {
    "spectral": ({"lmax": 3, "dim": 4}, 0.01),
    "sola": ({"dim": 4, "radius_degrees": 35}, 0.05),
    "mlp": ({"dim": 4}, 0.01),
    "sno": ({"lmax": 3}, 1e-5),
    "exact": ({"widths": [2], "bands": [2], "knots": [2]}, 1e-5),
    "spin": ({"widths": [2], "bands": [3, 2]}, 1e-5),
}


@pytest.mark.parametrize("kind", GRIDS)
@pytest.mark.parametrize("name", MODELS)
def test_a_moved_model_gives_the_same_answers_and_is_saved_whole(name, kind, tmp_path):
    (options, tolerance), home, other = MODELS[name], spherical.healpix(12), GRIDS[kind]()
    model = spherical.make_model(name, grid=home, band_limit=3, **options)
    model.head.bias.data.zero_()
    values = random_coefficients(3, 4, 1)
    here, there = (to_field(values, grid).transpose(0, 1) for grid in (home, other))
    moved = model.on(other)
    assert relative_error(moved(there).detach(), model(here).detach()) < tolerance
    spherical.save(moved, tmp_path / "moved.pt")
    assert torch.equal(spherical.load(tmp_path / "moved.pt")(there), moved(there))
    torch.testing.assert_close(
        model.project(there, grid=other), here[..., 0].float(), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("grid", [spherical.healpix(5), spherical.gauss(12)], ids=str)
def test_a_trained_sola_keeps_its_accuracy_on_another_grid(grid, digits):
    model, data = spherical.load(FIXTURES / "sola.pt"), [part[:300] for part in digits]
    home, moved = (
        spherical.evaluate(m, *data, rotation_seeds=[1]) for m in (model, model.on(grid))
    )
    assert moved["rotated_acc"] > home["rotated_acc"] - 0.04 > 0.7


def test_a_grid_that_cannot_hold_the_band_is_refused():
    model = spherical.make_model("exact", grid=spherical.healpix(8), band_limit=12)
    coarse = spherical.healpix(2)
    with pytest.raises(spherical.SphericalError, match=r"cannot resolve.*band_limit 12"):
        model.on(coarse)
    with pytest.raises(spherical.SphericalError, match=r"cannot resolve.*band_limit 12"):
        model.project(np.zeros((1, 48)), grid=coarse)
