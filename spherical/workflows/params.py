"""The schema of params.yaml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from spherical.config import SHARED_OPTIONS, Name, Seeds, Settings, explained
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.files import read_yaml
from spherical.hub.settings import PublishSettings
from spherical.limits import MAX_DEGREE, MAX_DIM, MAX_RANK
from spherical.tasks import TASKS
from spherical.training.settings import TrainingSettings
from spherical.workflows import paths

Count = Annotated[int, Field(ge=1, le=100_000)]
TaskName = Literal[*TASKS]  # type: ignore[valid-type]


class ModelEntry(Settings):
    architecture: Name | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, Any] = Field(default_factory=dict)


class Evaluation(Settings):
    rotation_seeds: Seeds


class Latency(Settings):
    threads: int = Field(ge=1, le=1024)
    repeats: Count


class Analysis(Settings):
    audit_images: int = Field(ge=2, le=1000)
    lens_images: Count


class Params(Settings):
    task: TaskName = "classification"
    rank: int = Field(ge=0, le=MAX_RANK)
    dim: int = Field(ge=1, le=MAX_DIM)
    lmax: int = Field(ge=0, le=MAX_DEGREE)
    data: DataSettings
    projection: ProjectionSettings
    training: TrainingSettings
    models: dict[Name, ModelEntry | None] = Field(min_length=1)
    evaluation: Evaluation
    latency: Latency
    analysis: Analysis
    publish: PublishSettings

    def entry(self, name: str) -> ModelEntry:
        return self.models[name] or ModelEntry()

    def architecture(self, name: str) -> str:
        return self.entry(name).architecture or name

    def shared_options(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in SHARED_OPTIONS}

    def training_of(self, name: str) -> TrainingSettings:
        with explained(f"params.yaml: models.{name}.training"):
            return TrainingSettings(**self.training.model_dump() | self.entry(name).training)


def read_params(path: Path = paths.PARAMS) -> Params:
    return as_params(read_yaml(path))


def as_params(values: Any) -> Params:
    with explained("params.yaml"):
        return Params.model_validate(values)
