import numpy as np
import pytest
import torch

import spherical
from spherical.geometry.transforms import synthesis
from spherical.layers.spectrum import LogSpectrum
from studies import sky


def test_the_likeliest_slope_is_unbiased_and_meets_the_bound():
    maps, slopes = sky.skies("validation", 300)
    errors = (sky.likeliest_slopes(maps) - slopes) / sky.cramer_rao_bound()
    # Three standard errors each.
    assert abs(errors.mean()) < 3 / 300**0.5
    assert errors.std() == pytest.approx(1, abs=3 / 600**0.5)


def test_the_files_are_read_as_the_skies_with_a_third_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(sky, "SIZES", {"train": 3})
    sky.make_data(tmp_path)
    full, masked = (
        spherical.read(next(tmp_path.glob(f"{n}/*/*.fits"))) for n in ("full", "masked")
    )
    assert full.grid.matches(sky.GRID) and (full.values[..., 0] == sky.skies("train")[0]).all()
    assert np.isnan(masked.values).mean() == pytest.approx(1 / 3)


def test_power_gives_the_logarithm_of_each_degrees_mean_square():
    torch.manual_seed(0)
    grid, coefficients = spherical.healpix(2), torch.randn(9, 5, 2)
    model = spherical.make_model("power", grid=grid, band_limit=2, channels=2)
    parts = [part.square().mean(dim=0).log() for part in coefficients.split([1, 3, 5])]
    features = model.body(synthesis(grid, 2)(coefficients))
    torch.testing.assert_close(features, torch.stack(parts, -1).flatten(1), atol=1e-2, rtol=0)
    assert LogSpectrum(2)(0 * coefficients).isfinite().all()
