"""The result files of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from spherical.files import read_json
from spherical.tasks import TASKS, Task

ByModel = dict[str, Any]


@dataclass(frozen=True)
class Results:
    config: dict[str, Any]
    """What the data decided of every model's config."""
    data: dict[str, Any]
    """The summary of what `project` read."""
    examples: dict[str, np.ndarray]
    predictions: Path
    """Of a few test examples. Only a picture of them reads it."""
    sets: int
    """How many rotated test sets there were."""
    training: ByModel
    checkpoints: ByModel
    curves: ByModel
    metrics: ByModel
    confusions: ByModel
    audit: ByModel
    lens: ByModel
    latency: dict[str, Any]

    @classmethod
    def read(
        cls, output: Path, store: Path, training: Mapping[str, Any], seeds: Sequence[int]
    ) -> Self:
        def for_each_model(folder: str) -> ByModel:
            return {name: read_json(output / folder / f"{name}.json") for name in training}

        files = ["metrics", "confusions", "audit", "latency"]
        with np.load(store / "examples.npz") as examples:
            return cls(
                config=read_json(store / "config.json"),
                data=read_json(store / "summary.json"),
                examples=dict(examples),
                predictions=output / "predictions.npz",
                sets=len(seeds),
                training=dict(training),
                checkpoints=for_each_model("checkpoints"),
                curves=for_each_model("curves"),
                lens=read_json(output / "lens.json")["models"],
                **{name: read_json(output / f"{name}.json") for name in files},
            )

    @cached_property
    def task(self) -> Task:
        config = next(iter(self.checkpoints.values()))
        return TASKS[config["task"]](config)

    @property
    def shown_as(self) -> tuple[int, str]:
        """The factor and the words with which a figure shows a score."""
        name = self.task.score_name
        return (100, f"{name} (%)") if self.task.is_share else (1, name)

    @property
    def polar(self) -> bool:
        """Whether the only rotations are turns about the pole."""
        return self.config["rotations"] == "polar"

    @property
    def families(self) -> list[str]:
        """The transformations whose errors mean something for this run, its own kind first."""
        on_icosphere = all(audit["icosphere"] for audit in self.audit.values())
        return (
            ["polar"] * self.polar + ["generic"] + ["icosahedral"] * on_icosphere + ["reflection"]
        )
