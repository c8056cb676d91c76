"""What the pages say of a run, on real result files with chosen figures put in."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

from spherical.report.results import Results
from spherical.report.run import write_pages
from spherical.tasks.accuracy import accuracy_summary

PAGES = ("report", "details", "model_card")
BY_MODEL = ("training", "checkpoints", "curves", "metrics", "confusions", "audit", "lens")


@pytest.fixture
def run(untrained):
    return Results.read(*untrained)


@pytest.fixture
def pages(tmp_path):
    def render(results):
        write_pages(results, tmp_path, ["examples", "turns"])
        return {page: (tmp_path / f"{page}.md").read_text() for page in PAGES}

    return render


def scored(run, count, **models):
    """Each model gets so many of ``count`` right, upright and rotated. The first is fastest."""
    labels = np.arange(count) % 2
    changes = {
        key: {name: deepcopy(getattr(run, key)["spectral"]) for name in models} for key in BY_MODEL
    }
    times = {name: {"median_ms": 1.0 + n, "p95_ms": 9.0} for n, name in enumerate(models)}
    for name, right in models.items():
        upright, turned = (np.where(np.arange(count) < n, labels, 1 - labels) for n in right)
        summary = accuracy_summary(labels, upright, turned[None])
        changes["metrics"][name] |= summary | {"validation_rotated_acc": summary["rotated_acc"]}
    return replace(run, latency=run.latency | {"models": times}, **changes)


def test_an_untrained_model_is_not_recommended_and_one_set_has_no_spread(run, pages):
    found = pages(run)
    report = found["report"]
    assert "No model beat the trivial baseline" in report and "| 50.00 | 50.00 |" in report
    assert "did not beat the trivial baseline" in found["model_card"]
    for untrue in (
        ", use `",
        "fastest",
        "mean of",
        "spread",
        "no gap",
        "evalstate",
        "by 0%",
        "0.0%,",
    ):
        assert untrue not in report


def test_only_models_that_beat_the_baseline_are_recommended_or_called_fastest(run, pages):
    report = pages(scored(run, 100, lucky=(99, 58), good=(80, 80), best=(99, 99)))["report"]
    assert "use `best`" in report and "Next is `good`, with 80.00%." in report
    assert "The fastest of those that beat the baseline is `good`" in report
    assert "`lucky` did not beat the trivial baseline once the inputs were rotated" in report

    alone = pages(scored(run, 100, chance=(50, 50), best=(61, 61)))["report"]
    assert "only model that beat" in alone and "fastest" not in alone and "Next" not in alone


@pytest.mark.parametrize(
    ("count", "right", "words"),
    [
        (
            9000,
            (8800, 8800),
            "no gap between upright and rotated accuracy: they differ by 0.0 ± 0.03",
        ),
        (16, (16, 14), "points worse under rotation. The test set is too small to tell"),
        (16, (16, 16), "too small to rule out a difference"),
        (1000, (990, 700), "scores 29.0 ± 2.8 points worse under rotation. It"),
    ],
)
def test_a_gap_has_its_margin_and_an_unresolved_one_is_not_denied(run, pages, count, right, words):
    report = pages(scored(run, count, model=right))["report"]
    assert words in report and ("no gap" in report) == ("no gap" in words)


def test_small_changes_keep_their_digits_and_other_grids_have_no_60_rotations(run, pages):
    audit = run.audit["spectral"]
    audit["layers"]["logits"]["generic"] = 0.0003
    report = pages(run)["report"]
    assert "mesh's 60 rotations" in report and "move its logits by 0.03%" in report
    audit["icosphere"] = False
    for page in pages(run).values():
        assert "mesh's" not in page and "icosahedral" not in page


def test_a_class_that_the_test_set_lacks_is_not_counted(run, pages):
    run.metrics["spectral"]["classes_tested"] = 1
    assert "in 1 class, of the 2 that the models know" in pages(run)["report"]


def test_lost_variance_and_shared_copies_are_warned_of(run, pages):
    run.data["channels"][0]["kept_variance"] = 0.9
    assert "Warning" not in pages(run)["report"]
    run.data["channels"][0]["kept_variance"] = 0.25
    run.data["shared_copies"]["train/test"] = 3
    report = pages(run)["report"]
    assert "keeps only 25.0% of the variance" in report and "share 3 examples" in report


@pytest.mark.parametrize(
    "difference",
    [
        {},
        {"is_mnist": False},
        {"labels": [0, 1]},
        {"params": 2058},
        {"grid": {"kind": "icosphere", "rank": 3}},
        {"own_model": True},
    ],
)
def test_the_card_is_quoted_for_its_own_task_alone_and_late(run, pages, difference):
    card = {"labels": [*range(9)], "grid": {"kind": "icosphere", "rank": 2}, "own_model": False}
    run.checkpoints["spectral"] |= card | difference | {"class_names": ["a", "b"]}
    run.data["is_mnist"] = difference.get("is_mnist", True)
    run.metrics["spectral"]["params"] = difference.get("params", 2057)
    before, _, after = pages(run)["report"].partition("evalstate")
    assert ("45.2" in after) == (not difference)
    assert "## Training" in before and (difference or before.count("card") == 1)


def test_hostile_names_stay_text_and_long_lists_are_cut(run, pages):
    hostile = "<img src=x>|[a](http://b) `c` *d*\n## e\n![f](figures/g.png)"
    names = [f"{hostile}{index}" for index in range(200)]
    run.checkpoints["spectral"] |= {"class_names": names, "labels": [*range(200)]}
    run.config["channel_names"] = names
    run.data.update(
        source=hostile, notes=[hostile], counts=dict.fromkeys(run.data["sizes"], [1] * 200)
    )
    run.data["channels"] = [run.data["channels"][0] | {"name": name} for name in names]
    layers = run.audit["spectral"]["layers"]
    run.audit["spectral"]["layers"] = {hostile: layers["activation1"], **layers}
    found = pages(run)
    for page in found.values():
        html = MarkdownIt().enable("table").render(page)
        assert "&lt;img src=x&gt;|[a](http://b) `c` *d* ## e" in html
        for markup in ("<img src=x", 'href="http', "<em>d", "<code>c<", "<h2>e", '"figures/g'):
            assert markup not in html
    assert found["report"].count("The other 170 are in") == 2
