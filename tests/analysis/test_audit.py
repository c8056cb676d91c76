"""The audit and the lens on every kind of grid and input, and within their budgets."""

import numpy as np
import pytest
import torch

import spherical
from spherical.analysis import cost, twins
from spherical.analysis.aliasing import fine_grid
from spherical.analysis.lens import lens
from spherical.data import values

SMALL = {"dim": 2, "lmax": 3, "band_limit": 3, "classes": 2}
TINY_EXACT = {"widths": [2], "bands": [2], "knots": [2], "features": 3}
GRIDS = {
    "healpix": lambda: spherical.healpix(2, order="nested"),
    "latlon": lambda: spherical.latlon(np.linspace(-90, 90, 7), np.arange(-180, 180, 30)),
    "points": lambda: spherical.points(spherical.random_rotations(90, 0)[:, 0]),
}


def noise(model, count=4):
    shape = count, len(model.grid), model.config.channels
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("kind", GRIDS)
def test_aliasing_is_found_in_the_activation_on_every_grid(kind):
    result = spherical.audit(spherical.make_model("spectral", grid=GRIDS[kind](), **SMALL))
    layers = result["layers"]
    assert layers["conv1"]["aliasing"] < 1e-5 < 1e-3 < layers["activation1"]["aliasing"]
    assert layers["activation1"]["converged"] and not result["icosphere"] and not result["notes"]


def test_fine_grids_are_evenly_spread_and_fine_enough():
    for grid in spherical.icosphere(2), spherical.icosphere(4):
        for refinement in (4, 8):
            fine = fine_grid(grid, 10, refinement)
            assert len(fine) >= 0.98 * refinement * len(grid)
            assert (fine.points[:, 2] > 0.98).mean() < 0.02  # Of a Gauss grid, 0.06.


def test_masks_and_vectors_turn_with_the_field_and_curl_is_odd():
    settings = {"channels": 3, "vectors": [[1, 2]], "masked": True, "band_limit": 3}
    model = spherical.make_model("exact", grid=GRIDS["latlon"](), **settings, **TINY_EXACT)
    inputs = noise(model)
    inputs[:, :20, 0] = np.nan
    result = spherical.audit(model, inputs)
    assert result["layers"]["logits"]["generic"] < 1e-4 and result["end_to_end"] < 1e-4
    assert result["layers"]["logits"]["aliasing"] < 1e-4
    # The first filter adds a curl to a scalar, which is where a mirror starts to matter.
    assert result["layers"]["analysis"]["reflection"] < 1e-5
    assert result["layers"]["block1"]["reflection"] > 0.1

    spectral = spherical.make_model("spectral", grid=model.grid, **SMALL | settings)
    first = spherical.audit(spectral, inputs)["layers"]["conv1"]
    assert first["generic"] < 1e-5 and first["reflection"] > 0.1


def test_the_model_is_left_as_it_was_and_sources_give_the_same():
    model = spherical.make_model("spectral", grid=spherical.icosphere(1), **SMALL)
    model.body.conv2.eval()
    inputs, state = noise(model), torch.get_rng_state()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    modes = [part.training for part in model.modules()]
    assert spherical.audit(model, inputs) == spherical.audit(model, model.projection.encode(inputs))
    lens(model, inputs, [0, 1, 0, 1])
    assert [part.training for part in model.modules()] == modes
    assert not any(part._forward_hooks for part in model.modules())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state())


def test_the_size_of_a_chunk_changes_no_figure(monkeypatch):
    model = spherical.make_model("mlp", grid=spherical.icosphere(1), **SMALL).double()
    inputs, labels = noise(model, 12), [0, 1] * 6
    whole, seen = spherical.audit(model, inputs), lens(model, inputs, labels)
    monkeypatch.setattr(values, "CHUNK_VALUES", 500)
    assert len([*cost.Cost.of(model).chunks(12)]) > 1
    chunked, again = spherical.audit(model, inputs), lens(model, inputs, labels)
    for name, row in whole["layers"].items():
        assert chunked["layers"][name] == pytest.approx(row, abs=1e-9)
    assert again["lost_without_degree"] == seen["lost_without_degree"]
    assert again["power"]["linear2"]["shares"] == pytest.approx(seen["power"]["linear2"]["shares"])


def test_references_that_do_not_fit_give_way_to_coarser_ones_and_then_to_none(monkeypatch):
    model = spherical.make_model("spectral", rank=2, **SMALL)
    monkeypatch.setattr(cost, "WORK_VALUES", 1)
    monkeypatch.setattr(twins, "SMALL_GRID", 1)
    full = spherical.audit(model)
    assert full["trials"] == 4 and full["reference_points"] == [1202, 2354]

    def audit_up_to(points):
        limit = points / len(model.grid)
        monkeypatch.setattr(cost.Cost, "fits", lambda _, tables, growth=1: growth <= limit)
        return spherical.audit(model)

    coarser = audit_up_to(1000)
    (points,), (note,) = coarser["reference_points"], coarser["notes"]
    row = coarser["layers"]["activation1"]
    assert 162 < points <= 1000 and "coarser reference" in note and "memory" in note
    assert row["aliasing"] == pytest.approx(full["layers"]["activation1"]["aliasing"], rel=0.1)
    assert row["aliasing_uncertainty"] is None and not row["converged"]

    bare = audit_up_to(100)
    assert bare["layers"]["logits"]["aliasing"] is None is bare["float64_generic"]
    assert "not measured" in bare["notes"][0] and "float64" in bare["notes"][1]
    assert bare["layers"]["logits"]["generic"] == full["layers"]["logits"]["generic"]


def test_a_model_with_a_weight_for_each_point_is_audited_without_its_aliasing(tmp_path):
    file = tmp_path / "stencil.py"
    file.write_text(
        "import torch\n"
        "from spherical.layers.pooling import SphereMean\n"
        "class Stencil(torch.nn.Module):\n"
        "    def __init__(self, points):\n"
        "        super().__init__()\n"
        "        self.weight = torch.nn.Parameter(torch.randn(points, 1, 2))\n"
        "    def forward(self, field):\n"
        "        return field * self.weight\n"
        "def build(domain):\n"
        "    tanh = torch.nn.Tanh()\n"
        "    stencil, mean = Stencil(len(domain.grid)), SphereMean(domain.grid)\n"
        "    return torch.nn.Sequential(tanh, stencil, tanh, mean)\n"
    )
    result = spherical.audit(spherical.make_model("stencil", model_file=file, rank=1))
    assert [*result["layers"]] == ["0", "1", "2", "3", "logits"]
    assert result["layers"]["0"]["icosahedral"] < 1e-5 < result["layers"]["1"]["icosahedral"]
    assert "weights do not fit" in result["notes"][0]


def test_the_lens_takes_fewer_probes_of_a_costly_model(monkeypatch):
    model = spherical.make_model("spectral", grid=spherical.icosphere(1), **SMALL)
    inputs, labels = noise(model, 20), [0, 1] * 10
    sizes = []
    for budget in (cost.WORK_VALUES, 1):
        monkeypatch.setattr(cost, "WORK_VALUES", budget)
        seen = lens(model, inputs, labels)
        sizes.append((seen["inputs"], len(seen["one_turn"]["logit"])))
    assert sizes == [(20, 115), (8, 15)]


def test_data_with_an_up_is_turned_about_the_pole_alone():
    model = spherical.make_model("mlp", grid=GRIDS["latlon"](), rotations="polar", **SMALL)
    with torch.no_grad():
        # Blind to x and y, so that it knows only latitude.
        weight = next(model.body.linear1.parameters())
        weight.movedim(weight.shape.index(4), 0)[1:3] = 0
    inputs = noise(model)
    first = spherical.audit(model, inputs)["layers"]["linear1"]
    assert first["polar"] < 1e-5 < 0.05 < first["generic"]
    seen = lens(model, inputs, [0, 1, 0, 1])
    assert (seen["tilt"], seen["two_turns"], seen["axis"]) == (None, None, "pole")


def test_no_inputs_and_mismatched_targets_are_refused():
    model = spherical.make_model("spectral", grid=spherical.icosphere(1), **SMALL)
    with pytest.raises(spherical.SphericalError, match="no inputs"):
        spherical.audit(model, noise(model, 0))
    with pytest.raises(spherical.SphericalError, match="2 targets for 4 inputs"):
        lens(model, noise(model), [0, 1])


@pytest.mark.parametrize("task", ["regression", "segmentation", "field"])
def test_every_task_is_audited_and_maps_turn_with_the_input(task):
    settings = {"task": task, "grid": spherical.icosphere(2), "band_limit": 2, "channels": 2}
    targets = {
        "regression": np.arange(4.0),
        "segmentation": np.arange(4 * 162).reshape(4, -1) % 2,
        "field": np.random.default_rng(1).standard_normal((4, 162, 2)),
    }[task]
    if task == "field":
        settings |= {"vectors": [[0, 1]], "target_channels": 2, "target_vectors": [[0, 1]]}
    exact = spherical.make_model("exact", **settings, **TINY_EXACT)
    inputs, last = noise(exact), "logits" if task == "segmentation" else "outputs"
    result = spherical.audit(exact, inputs)
    errors = result["layers"][last]
    if task == "segmentation":
        # Its head has a ReLU, and its inputs turn to the nearest point.
        assert errors["icosahedral"] < 1e-5 < errors["generic"] < 0.05 < result["end_to_end"]
    else:
        assert max(errors["generic"], errors["aliasing"], result["end_to_end"]) < 1e-4
        assert result["float64_generic"] < 1e-10 and not result["notes"]
    placed = spherical.audit(spherical.make_model("mlp", dim=4, **settings))["layers"][last]
    assert placed["icosahedral"] > 1e-3

    seen = lens(exact, inputs, targets)
    score = spherical.evaluate(exact, inputs, targets)[f"canonical_{exact.task.score}"]
    assert seen["tilt"][0] == pytest.approx(score, rel=1e-4) and seen["one_turn"] is None
