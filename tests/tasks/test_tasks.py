"""Regression, segmentation and fields, against metrics that are worked out by hand."""

import numpy as np
import pytest
import torch

import spherical
from spherical import SphericalError
from spherical.analysis.probing import random_coefficients, to_field
from spherical.data.turning import turned_smoothly, turned_to_nearest
from spherical.geometry.harmonics import degrees
from spherical.geometry.quadrature import gauss
from spherical.tasks.intervals import bootstrap_summary
from tests.data.test_values import wind

GRID = gauss(8)
AREAS = GRID.weights / GRID.weights.sum()
COEFFICIENTS = random_coefficients(3, 96, 1)
X = to_field(COEFFICIENTS, GRID).transpose(0, 1).numpy()
SMOOTHED = (
    to_field(COEFFICIENTS * 0.5 ** torch.tensor(degrees(3))[:, None, None], GRID)
    .transpose(0, 1)
    .numpy()
)
TARGETS = {
    "regression": np.stack([300 + 9 * X[..., 0] @ AREAS, 1e-6 * X[..., 0] ** 2 @ AREAS], axis=1),
    "segmentation": np.array([0, 5, 7])[np.digitize(X[..., 0], [-0.5, 0.5])],
    "field": 2.7255 + 1e-6 * SMOOTHED,
}
OPTIONS = {
    "spectral": {"dim": 8, "lmax": 3},
    "sola": {"dim": 16},
    "mlp": {"dim": 4},
    "exact": {"widths": [2], "bands": [3], "knots": [4], "features": 4},
    "spin": {"widths": [2], "bands": [3, 3], "features": 4},
}


def make(task, name="spectral", **settings):
    return spherical.make_model(
        name, task=task, grid=GRID, band_limit=3, **OPTIONS[name], **settings
    )


def trained(task, targets=None, **settings):
    model = make(task, **settings)
    targets = TARGETS[task] if targets is None else targets
    spherical.fit(model, X, targets, epochs=15, batch_size=16, rotate=task == "field")
    return model


def test_regression_is_in_the_targets_units_and_leaves_out_missing_ones():
    targets = TARGETS["regression"].copy()
    targets[::4, 0] = np.nan
    model = trained("regression", targets, target_names=["mean", "power"])
    figures, errors = spherical.evaluate(model, X, targets), model(X).detach().numpy() - targets
    each = np.nanmean(errors**2, axis=0)
    assert figures["canonical_rmse"] == pytest.approx(np.nanmean(errors**2) ** 0.5, rel=1e-3)
    assert figures["canonical_rmse_of"]["power"] == pytest.approx(each[1] ** 0.5, rel=1e-3)
    assert figures["canonical_r2"] == pytest.approx(
        1 - np.mean(each / np.nanvar(targets, axis=0)), rel=1e-3
    )
    trivial = np.nanmean((targets - np.nanmean(targets, axis=0)) ** 2) ** 0.5
    assert figures["baseline_rmse"] == pytest.approx(trivial, rel=1e-4)
    assert figures["rotated_r2"] > 0.8


def test_a_regression_has_no_bias_from_the_sample_that_standardises_its_features():
    model, targets = make("regression"), TARGETS["regression"][:, 0]
    spherical.fit(model, X, targets, epochs=3, batch_size=2, learning_rate=0.02)
    assert model(X).mean().item() == pytest.approx(targets.mean(), abs=0.02 * targets.std())


def test_segmentation_weighs_by_area_and_leaves_out_the_background_and_gaps():
    targets = TARGETS["segmentation"].copy()
    targets[:, :20] = -1
    model = trained("segmentation", targets, background_label=0)
    given = np.array([0, 5, 7])[model(X).argmax(dim=-1)]
    weights = AREAS * (targets >= 0)
    overlaps = [
        weights[(given == c) & (targets == c)].sum() / weights[(given == c) | (targets == c)].sum()
        for c in (5, 7)
    ]
    figures = spherical.evaluate(model, X, np.where(targets < 0, np.nan, targets))
    assert figures["canonical_miou"] == pytest.approx(np.mean(overlaps), abs=1e-4)
    assert figures["baseline_miou"] < 0.25 and figures["rotated_miou"] > 0.7


@pytest.mark.parametrize("background", [0, 5, 7])
def test_the_foreground_heads_own_loss_is_the_cross_entropy_of_its_logits(background):
    model = spherical.make_model(
        "mlp", task="segmentation", grid=GRID, classes=3, background_label=background
    )
    spherical.fit(model, X, TARGETS["segmentation"], epochs=1, batch_size=8)
    targets = model.task.batch(TARGETS["segmentation"], None)
    targets[:, :20] = -1
    features, at = model.features(model.standardiser(X)), [0, 5, 7].index(background)
    chances = model.head(features).softmax(dim=-1).detach().numpy()
    true = np.take_along_axis(chances, targets.numpy()[..., None], axis=-1)[..., 0]
    present, named = AREAS * (targets >= 0).numpy(), (targets != at).numpy()
    outline = -np.log(np.where(named, 1 - chances[..., at], true))
    naming = -np.log(true / (1 - chances[..., at]))
    expected = np.average(outline, weights=present) + np.average(naming, weights=present * named)
    loss = model.task.head_loss(model.head, features, targets, 0)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_a_field_is_learned_under_rotation_and_keeps_its_precision():
    targets = TARGETS["field"].copy()
    model = trained("field", predicts_inputs=False)
    targets[:, 100:] = np.nan
    difference, anomaly = model(X).detach().numpy() - targets, targets - model.config.target_mean
    wrong, size = (np.nansum(v[..., 0] ** 2 * AREAS, axis=1) ** 0.5 for v in (difference, anomaly))
    figures = spherical.evaluate(model, X, targets)
    assert figures["canonical_error"] == pytest.approx(np.mean(wrong / size), rel=1e-3)
    assert figures["baseline_error"] == pytest.approx(1) and figures["rotated_error"] < 0.1


def test_winds_are_predicted_as_vectors_from_a_start_at_persistence():
    rotations = spherical.random_rotations(32, 0)
    winds = np.stack([wind(GRID.points @ r, GRID.tangent_axes @ r) for r in rotations])
    model = make("field", "exact", channels=2, vectors=[(0, 1)], predicts_inputs=True)
    spherical.fit(model, winds, 1.25 * winds, epochs=1, learning_rate=1e-9)
    figures = spherical.evaluate(model, winds, 1.25 * winds)
    assert figures["baseline_error"] == pytest.approx(0.2, abs=1e-4)
    assert figures["rotated_error"] == pytest.approx(figures["canonical_error"], abs=1e-4)
    assert figures["rotated_error"] == pytest.approx(0.2, abs=1e-4)


def test_a_forecast_starts_at_persistence_though_its_targets_have_other_statistics():
    inputs, later = 280 + 2 * X, 283 + 20 * SMOOTHED
    model = make("field", predicts_inputs=True)
    np.testing.assert_allclose(model(X).detach(), X, atol=1e-5)
    spherical.fit(model, inputs, later, epochs=1, learning_rate=1e-9)
    np.testing.assert_allclose(model(inputs).detach(), inputs, atol=1e-3)
    spherical.fit(model, inputs, later, epochs=1, batch_size=16)
    figures = spherical.evaluate(model, inputs, later, rotation_seeds=[1])
    assert figures["canonical_error"] < figures["baseline_error"]


@pytest.mark.parametrize("task", ["regression", "field"])
def test_label_smoothing_for_numbers_is_warned_of(task):
    with pytest.warns(UserWarning, match=f"label_smoothing has no effect, since task: {task}"):
        spherical.fit(make(task), X[:4], TARGETS[task][:4], epochs=1, label_smoothing=0.1)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("name", OPTIONS)
def test_every_model_serves_every_task_and_is_saved_whole(task, name, tmp_path):
    model, held = make(task, name), (X[:8], TARGETS[task][:8])
    (record,) = spherical.fit(model, X[:16], TARGETS[task][:16], validation=held, epochs=1)
    shape = {"regression": (2, 2), "segmentation": (2, 128, 3), "field": (2, 128, 1)}[task]
    spherical.save(model, tmp_path / "model.pt")
    loaded, score = spherical.load(tmp_path / "model.pt"), model.task.score
    assert model(X[:2]).shape == shape and torch.equal(loaded(X[:2]), model(X[:2]))
    figures = spherical.evaluate(loaded, *held, rotation_seeds=[1])
    assert figures[f"canonical_{score}"] == pytest.approx(record[f"validation_{score}"], rel=1e-4)


def test_maps_on_a_finer_grid_are_brought_to_the_models():
    fine, model = spherical.healpix(8), make("field")
    inputs = to_field(COEFFICIENTS, fine).transpose(0, 1).numpy()
    spherical.fit(model, inputs, 2 * inputs, grid=fine, epochs=2)
    there, here = (
        spherical.evaluate(model, inputs, 2 * inputs, grid=fine),
        spherical.evaluate(model, X, 2 * X),
    )
    assert there["canonical_error"] == pytest.approx(here["canonical_error"], rel=1e-3)


@pytest.mark.parametrize(
    ("task", "targets", "right"),
    [
        ("classification", TARGETS["regression"][:, 0], "regression"),
        ("classification", TARGETS["segmentation"], "segmentation"),
        ("regression", ["a", "b"] * 48, "classification"),
        ("regression", TARGETS["field"], "field"),
        ("segmentation", np.arange(96) % 2, "classification"),
        ("segmentation", TARGETS["field"], "field"),
        ("field", TARGETS["segmentation"], "segmentation"),
        ("field", TARGETS["regression"], "regression"),
    ],
)
def test_targets_that_do_not_suit_the_task_name_the_right_one(task, targets, right):
    with pytest.raises(SphericalError, match=f"use task: .*{right}"):
        spherical.fit(make(task), X, targets)


def test_a_model_of_features_alone_is_refused_for_a_map():
    with pytest.raises(SphericalError, match=r"sno gives features.*needs a field"):
        spherical.make_model("sno", task="field")


def test_turning_keeps_detail_beyond_the_band_and_turns_vectors():
    grid, rotations = gauss(40), spherical.random_rotations(1, 1)
    values = torch.tensor(wind(grid.points, grid.tangent_axes)[None])
    expected = wind(grid.points @ rotations[0], grid.tangent_axes @ rotations[0])[None]
    np.testing.assert_allclose(
        turned_to_nearest(values, grid, rotations, [[0, 1]]), expected, atol=0.1
    )
    for band, tolerance in (1, 0.06), (2, 1e-10):
        turned = turned_smoothly(values, grid, rotations, band, [[0, 1]])
        np.testing.assert_allclose(turned, expected, atol=tolerance)


def test_the_interval_of_a_mean_is_students():
    from scipy import stats

    records = 5 + np.random.default_rng(0).normal(size=(12, 1))
    figures = bootstrap_summary(np.sum, "x", False, records, records[None] + 1)
    expected = stats.ttest_1samp(records[:, 0], 0).confidence_interval()
    assert (figures["canonical_low"], figures["canonical_high"]) == pytest.approx(
        expected, abs=0.05
    )
    assert figures["gap"] == pytest.approx(1) and figures["gap_margin"] < 1e-9
