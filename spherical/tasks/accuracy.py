"""Accuracy with its uncertainty."""

from typing import Any

import numpy as np

Z_95 = 1.959964


def wilson_interval(accuracy: float, count: int) -> tuple[float, float]:
    """The 95% score interval for a proportion of ``count`` trials.

    >>> [round(end, 3) for end in wilson_interval(0.9, 100)]
    [0.826, 0.945]
    """
    pull = Z_95**2 / count
    half = (pull * accuracy * (1 - accuracy) + pull**2 / 4) ** 0.5
    centre = accuracy + pull / 2
    return (centre - half) / (1 + pull), (centre + half) / (1 + pull)


def accuracy_summary(
    labels: np.ndarray, canonical: np.ndarray, rotated: np.ndarray
) -> dict[str, Any]:
    """For answers ``(images,)`` upright and ``(sets, images)`` rotated.

    The sets share their images, so intervals count each image once. The gap's margin comes from
    each image's own difference, and is far narrower than the two accuracies' intervals suggest.
    """
    upright, turned = canonical == labels, rotated == labels
    summary: dict[str, Any] = {}
    for kind, correct in ("canonical", upright), ("rotated", turned):
        low, high = wilson_interval(correct.mean(), len(labels))
        summary |= {f"{kind}_acc": correct.mean(), f"{kind}_low": low, f"{kind}_high": high}
    differences = upright - turned.mean(axis=0)
    # One made-up image that is lost and one that is gained, so that a
    # small test set with no differences does not claim a margin of zero.
    padded = np.append(differences, [1, -1])
    counts = np.bincount(labels)
    summary |= {
        "rotated_std": turned.mean(axis=1).std(ddof=1) if len(turned) > 1 else None,
        "gap": differences.mean(),
        "gap_margin": Z_95 * padded.std() / len(padded) ** 0.5,
        "baseline_acc": counts.max() / len(labels),
    }
    figures = {
        key: value if value is None else round(float(value), 6) for key, value in summary.items()
    }
    return figures | {"classes_tested": int(np.count_nonzero(counts))}


def confusion_matrix(labels: np.ndarray, answers: np.ndarray, classes: int) -> list[list[int]]:
    """Counts with a row for each true class, summed over any leading axes of ``answers``."""
    cells = np.bincount((labels * classes + answers).ravel(), minlength=classes**2)
    return cells.reshape(classes, classes).tolist()
