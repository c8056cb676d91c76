"""All that rebuilds a model, and the step that brings a stored config up to date."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from spherical.config import Name
from spherical.data.inputs import InputSpec, Pair, require_pairs
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES, MAX_DIM, MAX_RANK

FORMAT_VERSION = 2
TaskName = Literal["classification", "regression", "segmentation", "field"]
# In version 1, any other key was an option of the architecture.
_VERSION_1_KEYS = {
    *("name", "rank", "classes", "class_names", "channels", "projection"),
    *("input_mean", "input_std", "image_shape", "image_units", "mnist_style"),
}


class ModelConfig(InputSpec):
    name: Name
    options: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments of the architecture's ``build``."""
    own_model: bool = False
    """Whether ``name`` means a project's own file, even if the library has such a model."""
    task: TaskName = "classification"
    rank: int = Field(2, ge=0, le=MAX_RANK)
    home_grid: dict[str, Any] | None = None
    """The grid that the model was made for, if it has been moved to another."""
    classes: int = Field(9, ge=2, le=MAX_CLASSES)
    class_names: list[str] | None = None
    labels: list[int | str] | None = None
    """The data's own label for each class."""
    background_label: int | None = None
    """The label that a segmentation's mIoU leaves out."""
    target_channels: int = Field(1, ge=1, le=MAX_DIM)
    target_names: list[str] | None = None
    target_mean: list[float] | None = None
    target_std: list[PositiveFloat] | None = None
    target_vectors: list[Annotated[list[int], Pair]] = Field(default_factory=list)
    predicts_inputs: bool = False
    """Whether a field's targets are the input's own channels, at a later time."""
    lead: int | None = Field(None, ge=1)
    """How many steps later, where the data set's files said so."""

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        for key, values in ("class_names", self.class_names), ("labels", self.labels):
            if values is not None and len(values) != self.classes:
                raise ValueError(f"{len(values)} {key} for {self.classes} classes")
        for key in ("target_names", "target_mean", "target_std"):
            if (given := getattr(self, key)) is not None and len(given) != self.target_channels:
                raise ValueError(f"{len(given)} {key} for {self.target_channels} target_channels")
        require_pairs("target_vectors", self.target_vectors, self.target_channels)
        if (self.predicts_inputs or self.target_vectors) and self.task != "field":
            raise ValueError("predicts_inputs and target_vectors are for task: field")
        if self.predicts_inputs and self.target_channels != self.channels:
            raise ValueError("with predicts_inputs, the targets must have the input's channels")
        if self.background_label is not None and self.task != "segmentation":
            raise ValueError("background_label is for task: segmentation")
        return self


def upgraded(stored: dict[str, Any], version: object, where: str) -> dict[str, Any]:
    """A config of any known format version, as today's keys."""
    if version not in (1, FORMAT_VERSION):
        raise SphericalError(
            f"{where} has format version {version!r}, but this release reads up to version "
            f"{FORMAT_VERSION}: a newer format needs a newer release"
        )
    if version == FORMAT_VERSION:
        return stored
    config = {key: value for key, value in stored.items() if key in _VERSION_1_KEYS}
    config["options"] = {key: value for key, value in stored.items() if key not in config}
    if config.get("image_units", True):
        config["input_range"] = [[0.0, 1.0]] * config.get("channels", 1)
    return config | {"own_model": False}
