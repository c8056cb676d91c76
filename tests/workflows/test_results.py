"""Overrides, the table of results and its reports, with no process."""

import pytest
from ruamel.yaml import YAML
from scipy.stats import ttest_rel

from spherical import SphericalError
from spherical.files import read_json, read_yaml
from spherical.report.comparison import write_comparison
from spherical.tasks import TASKS
from spherical.workflows.compare import rank
from spherical.workflows.overrides import overridden, rewritten
from spherical.workflows.params import as_params
from spherical.workflows.results import as_records, score_keys
from spherical.workflows.study import AUDITED, read_study, report_study
from spherical.workflows.study_file import Study
from spherical.workflows.sweep import as_overrides, combinations
from spherical.workflows.variants import UP_TO_METRICS, idle_keys
from tests.conftest import ROOT

PARAMS = read_yaml(ROOT / "params.yaml")
TASK = TASKS["classification"]({"classes": 4})


def swept(base, *axes):
    (settings,) = combinations([*axes], [*base["models"]])
    for step in as_overrides(settings):
        base = overridden(base, step)
    return as_params(base)


def test_an_axis_replaces_each_models_own_value_unless_it_has_an_axis_too():
    own = {"options": {"dim": 3}, "training": {"seed": 7}}
    base = overridden(PARAMS, {"models": {"mlp": own}})
    axes = "models.sola.training.epochs=9", "training.epochs=2", "training.seed=1", "dim=8"
    params = swept(base, *axes)
    assert [params.training_of(name).epochs for name in params.models] == [2, 9, 2, 2, 2]
    assert params.training_of("mlp").seed == 1 and params.entry("mlp").options == {}
    assert params.training_of("mlp").learning_rate == 0.02


def test_an_axis_takes_any_yaml_value():
    base = overridden(PARAMS, {"projection": {"grid": {"kind": "icosphere", "rank": 1}}})
    grid = "projection.grid={kind: gauss, rings: 12}"
    params = swept(base, "training.learning_rate=1e-3", "data.path=my data/a.npz", grid)
    assert (params.training.learning_rate, params.data.path) == (0.001, "my data/a.npz")
    assert params.projection.grid == {"kind": "gauss", "rings": 12}


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (["lmax"], "expected KEY=VALUE"),
        (["lmax=[2"], "expected KEY=VALUE"),
        (["lmax=2", "lmax=3"], "lmax is given twice"),
        (["models.sola.options.rings=1"], "none of the sweep's models"),
        ([f"{key}=0,1,2,3,4,5" for key in "abcd"], "1296 combinations"),
    ],
)
def test_bad_axes_are_refused(axes, message):
    with pytest.raises(SphericalError, match=message):
        combinations(axes, ["mlp"])


def test_a_setting_that_nothing_would_use_is_found():
    overrides = {
        "lmax": 3,
        "dim": 8,
        "training": {"epochs": 1, "seed": 1},
        "latency": {"threads": 2},
        "analysis": {"audit_images": 4},
        "models": {"only": ["mlp"], "mlp": {"training": {"epochs": 2}}},
    }
    params, stages = overridden(PARAMS, overrides), [*UP_TO_METRICS, "audit"]
    idle = idle_keys([overrides], params, {"mlp": ["dim"]}, stages)
    assert idle == ["lmax", "training.epochs", "latency.threads"]


def test_a_misspelt_only_is_refused():
    with pytest.raises(SphericalError, match="solar"):
        overridden(PARAMS, {"models": {"only": ["solar"]}})


def test_rewritten_params_keep_their_comments_and_part_what_an_anchor_shared():
    original = b"a: &x {b: 1}\nc: *x\nd: {<<: *x, e: null}\nf: 1 # Kept.\ng: 2\n"
    wanted = {"a": {"b": 2}, "c": {"b": 1}, "d": {"e": None}, "f": True}
    text = rewritten(original, wanted)
    assert repr(YAML(typ="safe").load(text)) == repr(wanted) and "# Kept." in text


@pytest.mark.parametrize("name", ["controls", "record"])
def test_the_committed_studies_are_valid(name):
    study = read_study(ROOT / f"studies/{name}.yaml", PARAMS)
    assert all(as_params(overridden(PARAMS, run)).models for run in study.runs.values())


def row(lmax, seed, validation, test, **others):
    figures = {"validation_rotated_acc": validation, "canonical_acc": test, "rotated_acc": test}
    fixed = {"model": "m", "params": 1, "latency_ms": 1, "baseline_acc": 0.25}
    settings = {"lmax": lmax, "dim": 8, "rank": 2} | others
    return fixed | figures | {"seed": seed, "settings": settings, "data": "d", "code": "c"}


def test_ranking_uses_validation_and_spreads_only_over_several_seeds(tmp_path):
    table, axes = rank(
        [row(2, 0, 0.5, 0.9), row(4, 0, 0.6, 0.1), row(4, 1, 0.8, 0.1), row(4, 1, 0, 0)], TASK
    )
    assert axes == ["dim", "lmax"]
    write_comparison(as_records(table), TASK, axes, {"cpu": "a", "threads": 1}, tmp_path)
    assert (
        "| m | 8 | 4 | 2 | 1 | 70.00 ± 14.14 | 10.00 ± 0.00 | 10.00 ± 0.00 | 25.00 (not beaten) |"
        " 1.000 |\n| m | 8 | 2 | 1 | 1 | 50.00 | 90.00 | 90.00 | 25.00 |"
    ) in (tmp_path / "comparison.md").read_text()


def test_runs_on_other_files_are_two_rows():
    runs = [row(2, 0, 0.5, 0.5, **{"data.path": name}) | {"data": name} for name in "ab"]
    table, axes = rank(runs, TASK)
    assert axes == ["dim", "lmax", "data.path"] and len(table) == 2
    for column in "data", "code":
        table, axes = rank([row(2, 0, 0.5, 0.5) | {column: name} for name in "ab"], TASK)
        assert axes == ["dim", "lmax", column] and len(table) == 2


def test_a_study_of_one_seed_claims_no_spread(tmp_path):
    figures = dict.fromkeys([*score_keys(TASK), *AUDITED, "gap", "baseline_acc"], 0.5)
    figures |= {"params": 3, "training_seconds": 90}
    contrast = {"model": "m", "cause": "c", "present": "a/m", "removed": "b/m"}
    study = Study(title="T", seeds=[0], runs={"a": {}, "b": {}}, contrasts=[contrast])
    results = {"a/m": {0: figures}, "b/m": {0: figures | {"gap": 0.2, "other_aliasing": None}}}
    report_study(study, TASK, results, [], tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "±" not in report and "| 30.00 | one seed cannot tell |" in report
    assert "| a/m | 1 | 3 | 1.5 | 50.00 (not beaten) |" in report and "| – |" in report
    assert read_json(tmp_path / "metrics.json")["a/m"]["gap_std"] is None


@pytest.mark.parametrize("shift", [0.02, 0.03])
def test_a_contrast_is_resolved_by_a_paired_t_test(tmp_path, shift):
    figures = dict.fromkeys([*score_keys(TASK), *AUDITED, "baseline_acc"], 0.5)
    figures |= {"params": 3, "training_seconds": 90}
    gaps = {"a/m": [0.09 + shift, 0.3 + shift, 0.21 + shift], "b/m": [0.1, 0.3, 0.2]}
    contrast = {"model": "m", "cause": "c", "present": "a/m", "removed": "b/m"}
    study = Study(title="T", seeds=[0, 1, 2], runs={"a": {}, "b": {}}, contrasts=[contrast])
    results = {
        name: {seed: figures | {"gap": gap} for seed, gap in enumerate(own)}
        for name, own in gaps.items()
    }
    report_study(study, TASK, results, [], tmp_path)
    verdict = "yes" if ttest_rel(*gaps.values()).pvalue < 0.05 else "no"
    assert f"± 1.00 | {verdict} |" in (tmp_path / "report.md").read_text()


def test_a_record_is_set_against_the_published_figure(tmp_path):
    figures = {"params": 5, "training_seconds": 120, "baseline_acc": 0.1}
    for kind in "canonical", "rotated":
        figures |= {f"{kind}_acc": 0.9, f"{kind}_low": 0.8, f"{kind}_high": 0.95}
    record = {
        "rows": [{"series": "ours", "label": "a|b", "rotated": "a/m"}],
        "published": [{"label": "theirs", "source": "a test", "params": 10, "r_r": 99}],
    }
    study = Study(title="T", seeds=[3], runs={"a": {}}, record=record)
    report_study(study, TASK, {"a/m": {3: figures}}, [], tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert r"| ours | a\|b | 3 | 5 | 2 |  | 90.00 (80.00–95.00) |  | below |" in report
    assert "would score 10.00" in report


def test_an_error_ranks_lowest_first_and_keeps_its_small_figures(tmp_path):
    task = TASKS["field"]({"target_channels": 1, "predicts_inputs": True})
    runs = [row(lmax, 0, error, error) for lmax, error in [(2, 0.3), (4, 1.23e-7)]]
    runs = [{k.replace("_acc", "_error"): value for k, value in run.items()} for run in runs]
    table, axes = rank(runs, task)
    write_comparison(as_records(table), task, axes, {"cpu": "a", "threads": 1}, tmp_path)
    page = (tmp_path / "comparison.md").read_text()
    assert (
        "| 1.23e-07 | 0.25 | 1.000 |\n| m | 8 | 2 | 1 | 1 | 0.3 | 0.3 | 0.3 | 0.25 (not beaten)"
        in page
    )
    assert "relative error of persistence" in page and "%" not in page
