import pytest

from spherical import SphericalError
from spherical.files import read_yaml, write_file
from spherical.training.settings import TrainingSettings
from spherical.workflows import paths
from spherical.workflows.params import read_params
from spherical.workflows.plan import write_plan
from tests.conftest import FIXTURES, ROOT
from tests.projects import set_params

pytestmark = pytest.mark.xdist_group("pipeline")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"lmaxx": 4}, "lmaxx: unknown key"),
        ({"dim": "wide"}, "dim: input should be a valid integer, not 'wide'"),
        ({"lmax": True}, "lmax: input should be a valid integer"),
        ({"lmax": 12}, "models.spectral: .* cannot resolve lmax 12"),
        ({"rank": 0}, "cannot resolve band_limit 4"),
        ({"rank": 9}, "rank: input should be less than or equal to 6"),
        ({"dim": 1024, "training": {"batch_size": 10**6}}, "GiB of memory"),
        ({"models": {"sola": {"options": {"heads": 3}}}}, "3 heads do not divide"),
        ({"models": {"mlp": {"training": {"epoch": 3}}}}, "mlp.training: epoch: unknown key"),
        (
            {"models": {"mlp": {"options": {"lmax": 3}}}},
            "mlp: options.lmax: mlp has no such option",
        ),
        ({"data": {"path": "absent.npz"}}, "absent.npz"),
        ({"data": {"path": "."}}, "also holds the pipeline's own"),
        ({"models": {"a; b": None}}, "should match pattern"),
        ({"models": {"mine": None}}, "unknown model 'mine'"),
        ({"training": {"distortion": 1}}, "distortion needs flat images"),
        ({"projection": {"quantise": True}}, "need sampling: point"),
        ({"publish": {"bucket": "team/name"}}, "publish.bucket"),
        ({"evaluation": {"rotation_seeds": [1, 1]}}, "must all differ"),
    ],
)
def test_bad_params_are_named_before_anything_is_written(sketch, overrides, message):
    set_params(sketch, **overrides)
    with pytest.raises(SphericalError, match=message):
        write_plan(read_params())
    assert not paths.PLAN.exists()


def test_a_helper_with_a_syntax_error_is_named(sketch):
    write_file(sketch / "models/mlp.py", "import broken\nfrom spherical.models.mlp import build")
    write_file(sketch / "broken.py", "\ndef")
    with pytest.raises(SphericalError, match=r"broken\.py, line 2"):
        write_plan(read_params())


def test_params_as_people_save_them(tmp_path):
    text = (ROOT / "params.yaml").read_text().replace("learning_rate: 0.05", "learning_rate: 5e-2")
    write_file(tmp_path / "params.yaml", text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_params(tmp_path / "params.yaml") == read_params(ROOT / "params.yaml")


def test_the_first_releases_params_are_valid():
    old = FIXTURES.parent / "experiment_v1/params.yaml"
    assert "optimiser" not in read_yaml(old)["training"]
    assert read_params(old).training.optimiser == "soap"


def test_only_mlp_aug_sees_rotations_and_the_librarys_defaults_are_the_pipelines():
    params = read_params(ROOT / "params.yaml")
    assert [name for name in params.models if params.training_of(name).rotate] == ["mlp_aug"]
    assert params.training == TrainingSettings()
