import shutil

import pytest

from spherical import SphericalError
from spherical.training.settings import TrainingSettings
from stages import plan
from stages.params import read_params
from tests.conftest import ROOT
from tests.projects import set_params


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"lmaxx": 4}, "lmaxx: unknown key"),
        ({"dim": "wide"}, "dim: input should be a valid integer, not 'wide'"),
        ({"lmax": True}, "lmax: input should be a valid integer"),
        ({"lmax": 12}, "models.spectral: .* cannot resolve lmax 12"),
        ({"rank": 1}, "cannot resolve band_limit 10"),
        ({"rank": 9}, "rank: input should be less than or equal to 6"),
        ({"dim": 1024, "training": {"batch_size": 10**6}}, "GiB of memory"),
        ({"models": {"sola": {"options": {"heads": 3}}}}, "3 heads do not divide"),
        ({"models": {"mlp": {"training": {"epoch": 3}}}}, "mlp.training: epoch: unknown key"),
        ({"models": {"a; b": None}}, "should match pattern"),
        ({"models": {"mine": None}}, "unknown model 'mine'"),
        ({"training": {"distortion": 1}}, "distortion needs flat images"),
        ({"projection": {"quantise": True}}, "need sampling: point"),
        ({"publish": {"bucket": "team/name"}}, "publish.bucket"),
        ({"evaluation": {"rotation_seeds": [1, 1]}}, "must all differ"),
    ],
)
def test_bad_params_are_named_before_anything_is_written(project, overrides, message):
    set_params(project, **overrides)
    with pytest.raises(SphericalError, match=message):
        plan.main()
    assert [path.name for path in project.iterdir()] == ["params.yaml"]


def test_params_as_people_save_them(project):
    expected, path = read_params(), project / "params.yaml"
    text = path.read_text().replace("learning_rate: 0.05", "learning_rate: 5e-2")
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_params() == expected


def test_only_mlp_aug_sees_rotations_and_the_librarys_defaults_are_the_pipelines(project):
    params = read_params()
    assert [name for name in params.models if params.recipe(name)[2].rotate] == ["mlp_aug"]
    assert params.training == TrainingSettings()
