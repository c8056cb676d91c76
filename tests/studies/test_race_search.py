"""The race's tuning, on errors whose minimum is known."""

import math

import pytest

from benchmarks.model_race_entries import ENTRIES, FOLLOWS, Entry, ladder
from benchmarks.model_race_search import climbed, first_round, second_round


@pytest.mark.parametrize("best", range(5))
def test_a_climb_finds_the_minimum_on_either_side(best):
    found = climbed({"size": 2}, ladder("size", *range(5)), lambda own: abs(own["size"] - best))
    assert found == {"size": best}


def test_a_climb_goes_down_past_rates_that_diverge():
    def error(recipe):
        return math.inf if recipe["rate"] > 1 else -recipe["rate"]

    assert climbed({"rate": 3}, ladder("rate", *range(5)), error) == {"rate": 1}


def test_each_optimiser_is_judged_at_its_own_best_rate():
    def error(recipe):
        rate, floor = {"soap": (0.04, 2), "adamw": (0.0025, 1)}[recipe["optimiser"]]
        return floor + abs(math.log(recipe["learning_rate"] / rate)) + 1 / recipe["batch_size"]

    entry = Entry({}, [], [])
    best = second_round(entry, first_round(entry, error), error)
    assert best == {"optimiser": "adamw", "learning_rate": 0.0025, "batch_size": 32}


@pytest.mark.parametrize("task", ENTRIES)
def test_every_entry_starts_on_each_of_its_ladders(task):
    for name, entry in ENTRIES[task].items():
        first = ENTRIES[FOLLOWS.get(task, task)][name].first | entry.first
        for rungs in entry.sizes + entry.knobs:
            assert sum(rung.items() <= first.items() for rung in rungs) == 1, (name, rungs)
