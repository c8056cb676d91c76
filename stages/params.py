"""The schema of params.yaml."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from spherical.config import SHARED_OPTIONS, Name, Seeds, Settings, explained
from spherical.data.projection_settings import ProjectionSettings
from spherical.data.settings import DataSettings
from spherical.files import read_yaml
from spherical.limits import MAX_DEGREE, MAX_DIM, MAX_RANK
from spherical.training.settings import TrainingSettings

Count = Annotated[int, Field(ge=1, le=100_000)]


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


class Publish(Settings):
    bucket: str | None = Field(pattern=r"^(hf://buckets/[^/\s]+/[^/\s]+(/.*)?)?$")
    private: bool
    timeout_seconds: float = Field(gt=0)


class Params(Settings):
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
    publish: Publish

    def recipe(self, name: str) -> tuple[str, dict[str, Any], TrainingSettings]:
        """A model's architecture, options and training, with the shared settings filled in."""
        entry = self.models[name] or ModelEntry()
        shared = {key: getattr(self, key) for key in SHARED_OPTIONS}
        with explained(f"params.yaml: models.{name}.training"):
            training = TrainingSettings(**self.training.model_dump() | entry.training)
        return entry.architecture or name, shared | entry.options, training


def read_params() -> Params:
    with explained("params.yaml"):
        return Params.model_validate(read_yaml(Path("params.yaml")))
