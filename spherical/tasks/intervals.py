"""The uncertainty of a score that is a function of the examples' mean record."""

from collections.abc import Callable
from typing import Any

import numpy as np

RESAMPLES = 400


def bootstrap_summary(
    value: Callable[[np.ndarray], float],
    score: str,
    higher_is_better: bool,
    canonical: np.ndarray,
    rotated: np.ndarray,
) -> dict[str, Any]:
    """For records ``(examples, …)`` upright and ``(sets, examples, …)`` rotated.

    A 95% margin is the score's standard deviation over resampled test sets, times Student's t.
    An example is resampled with all its rotations, so it counts once. One example has no margin.
    """
    from scipy.special import stdtrit

    count, both = len(canonical), np.stack([canonical, rotated.mean(axis=0)], axis=1)
    generator, sign = np.random.default_rng(0), 1 if higher_is_better else -1

    def scores(weights: np.ndarray) -> list[float]:
        upright, turned = map(value, np.tensordot(weights / count, both, 1))
        return [upright, turned, sign * (upright - turned)]

    draws = (
        np.bincount(generator.integers(count, size=count), minlength=count)
        for _ in range(RESAMPLES)
    )
    spreads = np.std([scores(weights) for weights in draws], axis=0)
    widening = stdtrit(count - 1, 0.975) * (count / (count - 1)) ** 0.5 if count > 1 else None
    *estimates, gap = scores(np.ones(count))
    # A score that should be high is a share.
    ceiling = 1.0 if higher_is_better else np.inf
    figures: dict[str, Any] = {}
    for kind, estimate, spread in zip(("canonical", "rotated"), estimates, spreads, strict=False):
        figures[f"{kind}_{score}"] = estimate
        for end, side in ("low", -1), ("high", 1):
            figures[f"{kind}_{end}"] = widening and np.clip(
                estimate + side * widening * spread, 0, ceiling
            )
    each_set = [value(records.mean(axis=0)) for records in rotated]
    return figures | {
        "rotated_std": np.std(each_set, ddof=1) if len(each_set) > 1 else None,
        "gap": gap,
        "gap_margin": widening and widening * spreads[2],
    }
