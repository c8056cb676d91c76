"""Accuracy with its uncertainty."""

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
) -> dict[str, float]:
    """For answers ``(images,)`` upright and ``(sets, images)`` rotated.

    The sets share their images, so intervals count each image once. The gap's margin comes from
    each image's own difference, and is far narrower than the two accuracies' intervals suggest.
    """
    upright, turned = canonical == labels, rotated == labels
    summary: dict[str, float] = {}
    for kind, correct in ("canonical", upright), ("rotated", turned):
        low, high = wilson_interval(correct.mean(), len(labels))
        summary |= {f"{kind}_acc": correct.mean(), f"{kind}_low": low, f"{kind}_high": high}
    differences = upright - turned.mean(axis=0)
    summary |= {
        "rotated_std": turned.mean(axis=1).std(ddof=min(1, len(turned) - 1)),
        "gap": differences.mean(),
        "gap_margin": Z_95 * differences.std(ddof=1) / len(labels) ** 0.5,
    }
    return {key: round(float(value), 6) for key, value in summary.items()}


def confusion_matrix(labels: np.ndarray, answers: np.ndarray, classes: int) -> list[list[int]]:
    """Counts with a row for each true class, summed over any leading axes of ``answers``."""
    cells = np.bincount((labels * classes + answers).ravel(), minlength=classes**2)
    return cells.reshape(classes, classes).tolist()
