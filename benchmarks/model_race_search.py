"""The race's tuning, which is the same for every model and sees only validation errors."""

from collections.abc import Callable
from functools import partial, reduce

from benchmarks.model_race_entries import BATCHES, RATES, TRAINING, Entry, Ladder, Recipe

# A recipe's validation error, which is infinite if it diverged. A repeated call trains nothing.
Trial = Callable[[Recipe], float]


def first_round(entry: Entry, error: Trial) -> list[Recipe]:
    """The best recipe with each optimiser."""
    best = climbed_in_turn(
        TRAINING | entry.first, [RATES, BATCHES, *entry.knobs, *entry.sizes], error
    )
    other = best | {"optimiser": "adamw", "learning_rate": TRAINING["learning_rate"]}
    return [best, climbed(other, RATES, error)]


def second_round(entry: Entry, starts: list[Recipe], error: Trial) -> Recipe:
    """A longer run may want another rate or size, so those are tuned again."""
    return climbed_in_turn(min(starts, key=error), [RATES, *entry.sizes], error)


def widened(recipe: Recipe) -> Recipe:
    """A peer of twice the width at half the rate, since short trials err the other way."""
    slower = recipe | {"learning_rate": recipe["learning_rate"] / 2}
    if "embed_dim" in recipe:
        return slower | {"embed_dim": 2 * recipe["embed_dim"]}
    return slower | {"embed_dims": [2 * width for width in recipe["embed_dims"]]}


def climbed_in_turn(recipe: Recipe, ladders: list[Ladder], error: Trial) -> Recipe:
    return reduce(partial(climbed, error=error), ladders, recipe)


def climbed(recipe: Recipe, ladder: Ladder, error: Trial) -> Recipe:
    """Go down the ladder until the error rises. If the first step made it rise, go up instead."""
    [start] = [index for index, rung in enumerate(ladder) if rung.items() <= recipe.items()]
    best = recipe
    for rungs in ladder[:start][::-1], ladder[start + 1 :]:
        for rung in rungs:
            if error(best) < error(recipe | rung):
                break
            best = recipe | rung
        if best != recipe:
            break
    return best
