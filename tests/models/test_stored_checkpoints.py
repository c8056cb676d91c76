import numpy as np
import pytest
import torch

import spherical
from spherical.files import read_json
from spherical.geometry.grids import KINDS
from spherical.models.lookup import LIBRARY, _has_build
from spherical.ops.dispatch import without_loops
from spherical.tasks import TASKS
from tests.stored_checkpoints import FOLDER, answers

PATHS = sorted(FOLDER.glob("*.pt"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_version_2_checkpoint_opens_whole_and_answers_as_it_did(path):
    expected = dict(np.load(path.with_suffix(".npz")))
    # Loops for these sizes would take far longer to compile than to run.
    with without_loops():
        model = spherical.load(path)
        found = answers(model, expected.pop("inputs"))
    assert found.keys() == expected.keys()
    for route, values in expected.items():
        # Against how the two inputs' answers differ, since an offset would hide an error.
        spread = abs(values[0] - values[1]).max()
        rounding = 4 * np.finfo(np.float32).eps
        np.testing.assert_allclose(found[route], values, rtol=rounding, atol=2e-4 * spread)

    stored, config = read_json(path.with_suffix(".json")), model.config.model_dump()
    assert stored.pop("format_version") == 2 and stored.pop("checksums")
    # Later releases may add keys and options, but must keep these.
    for key in "options", "projection":
        assert stored.pop(key).items() <= config[key].items()
    assert stored.items() <= config.items()
    weights = torch.load(path, weights_only=True)
    torch.testing.assert_close(dict(model.state_dict()), weights, rtol=0, atol=0)


def test_every_model_task_and_kind_of_grid_has_one():
    configs = [read_json(path.with_suffix(".json")) for path in PATHS]
    models = {path.stem for path in LIBRARY.glob("*.py") if _has_build(path)}
    assert {config["name"] for config in configs} == models
    assert {config["task"] for config in configs} == set(TASKS)
    assert {config["grid"]["kind"] for config in configs} == set(KINDS)
