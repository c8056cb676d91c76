"""A grid of settings, each combination kept as a DVC experiment."""

import json
import re
import sys
from itertools import product
from math import prod
from typing import Any

from ruamel.yaml import YAML, YAMLError

from spherical.errors import SphericalError
from spherical.workflows.cluster import Cluster
from spherical.workflows.experiments import Recorder
from spherical.workflows.overrides import Tree, nested
from spherical.workflows.runner import execute_all
from spherical.workflows.tools import share_cores
from spherical.workflows.variants import checked_variants, project_params

MAX_COMBINATIONS = 1000


def run_sweep(
    axes: list[str],
    models: list[str],
    seeds: list[str],
    jobs: int | None,
    address: str | None = None,
) -> list[dict[str, Any]]:
    """Check every combination, run those that have not finished, and say how each ended."""
    cluster = None if address is None else Cluster(address)
    known = [*project_params()["models"]]
    if unknown := [name for name in models if name not in known]:
        raise SphericalError(f"params.yaml has no model {unknown[0]}; it has {known}")
    models = models or known
    grid = combinations([*axes, *([f"training.seed={','.join(seeds)}"] if seeds else [])], models)
    recorder = Recorder()
    threads = 1 if cluster else share_cores(jobs)[1]
    overrides = [[{"models": {"only": models}}, *as_overrides(settings)] for settings in grid]
    variants = checked_variants(overrides, threads, [], remote=bool(cluster))
    valid = [variant for variant in variants if not variant.error]
    if not valid:
        raise SphericalError("\n".join(dict.fromkeys(str(variant.error) for variant in variants)))
    if idle := set.intersection(*(set(variant.idle) for variant in valid)):
        raise SphericalError(
            f"{min(idle)} would have no effect: neither {', '.join(models)} nor any stage up to "
            "`metrics` uses it"
        )

    rows: list[Tree] = [
        {
            "experiment": _name(settings, variant.run.key),
            "settings": [f"{key}={_written(value)}" for key, value in settings.items()],
            "status": "failed" if variant.error else "done",
            "cause": variant.error,
        }
        for settings, variant in zip(grid, variants, strict=True)
    ]
    finished, waiting = recorder.finished(), []
    for row, variant in zip(rows, variants, strict=True):
        if variant.error:
            print(f"Skipping {' '.join(row['settings'])}: {variant.error}", file=sys.stderr)
        elif row["experiment"] not in finished:
            waiting.append((row, variant.run))
    for index, outcome in execute_all([run for _, run in waiting], jobs, cluster, "experiments"):
        row, run = waiting[index]
        if outcome.error:
            row |= {"status": "failed", "cause": outcome.error}
        else:
            recorder.record(row["experiment"], run.files, outcome.files)
    return rows


def combinations(axes: list[str], models: list[str]) -> list[dict[str, Any]]:
    """Each axis is ``KEY=VALUE,...``, and its values are read as YAML.

    >>> combinations(["lmax=2,4", "models.exact.options.bands=[3,2]"], ["exact"])[1]
    {'lmax': 4, 'models.exact.options.bands': [3, 2]}
    """
    choices: dict[str, list[Any]] = {}
    for axis in axes:
        key, values = _read_axis(axis)
        if clash := [
            k for k in choices if f"{k}.".startswith(f"{key}.") or key.startswith(f"{k}.")
        ]:
            raise SphericalError(f"{min(key, *clash)} is given twice")
        if key.startswith("models.") and key.split(".")[1] not in models:
            raise SphericalError(f"{key} belongs to none of the sweep's models, {models}")
        choices[key] = [*{repr(value): value for value in values}.values()]
    if (count := prod(map(len, choices.values()))) > MAX_COMBINATIONS:
        raise SphericalError(f"that is {count} combinations; the limit is {MAX_COMBINATIONS}")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def as_overrides(settings: dict[str, Any]) -> list[Tree]:
    """Shared settings go first, so that an axis of one model's own wins over them."""
    keys = sorted(settings, key=lambda key: key.startswith("models."))
    # A mapping replaces the old one, as any other value does.
    whole: Tree = {k: v | {"only": []} if isinstance(v, dict) else v for k, v in settings.items()}
    return [nested(key, whole[key]) for key in keys]


def _read_axis(axis: str) -> tuple[str, list[Any]]:
    refusal = SphericalError(f"expected KEY=VALUE,... as in lmax=2,4, not {axis!r}")
    if not (match := re.fullmatch(r"([\w-]+(?:\.[\w-]+)*)=(\S.*)", axis)):
        raise refusal
    try:
        return match[1], YAML(typ="safe", pure=True).load(f"[{match[2]}]")
    except YAMLError:
        raise refusal from None


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _name(settings: dict[str, Any], key: str) -> str:
    """A name is pushed with its experiment, so it keeps only the last part of a path."""
    words = [k.split(".")[-1] + _written(v).split("/")[-1] for k, v in settings.items()]
    return "-".join(re.sub(r"\W", "_", word, flags=re.A) for word in words)[:120] + f"-{key[:6]}"
