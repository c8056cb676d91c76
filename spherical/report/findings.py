"""What may be said of each model, looked up among its figures."""

import math
from typing import Any

import numpy as np

from spherical.report.results import Results

# A relative error below this is float32 rounding.
ROUNDING = 1e-4
# "No gap" needs the gap's whole interval within so much: of a perfect score, or of an error.
SMALL_GAP, SMALL_RELATIVE_GAP = 0.02, 0.05
# Quoted from the model card evalstate/spherical-equivariance-classifiers.
CARD = {
    "spectral": {"params": 2057, "canonical": 45.2, "rotated": 40.7, "ms": 2.31},
    "sola": {"params": 973, "canonical": 17.0, "rotated": 17.7, "ms": 2.35},
    "mlp": {"params": 1001, "canonical": 21.8, "rotated": 22.1, "ms": 0.31},
    "mlp_aug": {"params": 1001, "canonical": 24.9, "rotated": 25.1, "ms": 1.84},
}
_CARD_TASK = {
    "task": "classification",
    "labels": [*range(9)],
    "grid": {"kind": "icosphere", "rank": 2},
    "rotations": "all",
    "own_model": False,
}


def findings(results: Results, name: str) -> dict[str, Any]:
    """One model's figures in one place, with the verdicts that follow from them."""
    task, metrics = results.task, results.metrics[name]
    scores = {
        kind: metrics[f"{kind}_{task.score}"]
        for kind in ("canonical", "rotated", "baseline", "validation_rotated")
    }

    def beats_baseline(kind: str) -> bool:
        if metrics[f"{kind}_low"] is None:
            return False
        if task.higher_is_better:
            return metrics[f"{kind}_low"] > scores["baseline"]
        return metrics[f"{kind}_high"] < scores["baseline"]

    # One test example gives no margin.
    gap, margin = abs(metrics["gap"]), metrics["gap_margin"]
    margin = math.inf if margin is None else margin
    small = SMALL_GAP if task.is_share else SMALL_RELATIVE_GAP * scores["canonical"]
    return {
        "name": name,
        **metrics,
        **scores,
        **results.latency["models"][name],
        "config": results.checkpoints[name],
        "training": results.training[name],
        "beats_baseline": beats_baseline("rotated"),
        "beats_upright": beats_baseline("canonical"),
        "gap_is": "real" if gap > margin else "none" if gap + margin <= small else "unresolved",
        **_symmetry(results, name),
        "confused": _commonest_mistake(results, name),
        "card": _card_row(results, name),
    }


def _symmetry(results: Results, name: str) -> dict[str, Any]:
    audit, family = results.audit[name], results.families[0]
    layers = audit["layers"]
    *_, (output_name, outputs) = layers.items()
    lossy = (layer for layer, errors in layers.items() if errors[family] > ROUNDING)
    permuted = audit["icosphere"] and all(e["icosahedral"] <= ROUNDING for e in layers.values())
    return {
        "output_name": output_name,
        "outputs": outputs,
        "moved": outputs[family],
        "first_loss": next(lossy, None),
        "exact_on_mesh": permuted and not results.polar,
        "sampling_error": audit["end_to_end"] if audit["end_to_end"] > ROUNDING else None,
        "sees_mirrors": outputs["reflection"] > max(10 * outputs["generic"], 0.05),
    }


def _commonest_mistake(results: Results, name: str) -> list[str] | None:
    if results.task.name != "classification":
        return None
    mistakes = np.array(results.confusions[name]["rotated"])
    np.fill_diagonal(mistakes, 0)
    worst = np.unravel_index(mistakes.argmax(), mistakes.shape)
    return [results.task.names[index] for index in worst] if mistakes.any() else None


def _card_row(results: Results, name: str) -> dict[str, float] | None:
    """Beside other data, other classes or a model of another size, they would mean nothing."""
    config, row = results.checkpoints[name], CARD.get(name)
    same = (
        row is not None
        and results.data["is_mnist"]
        and all(config[key] == value for key, value in _CARD_TASK.items())
        and (config["name"], results.metrics[name]["params"]) == (name, row["params"])
    )
    return row if same else None
