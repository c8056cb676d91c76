"""All that rebuilds a model, and the step that brings a stored config up to date."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from spherical.config import Name
from spherical.data.inputs import InputSpec
from spherical.errors import SphericalError
from spherical.limits import MAX_CLASSES, MAX_RANK

FORMAT_VERSION = 2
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
    task: Literal["classification"] = "classification"
    rank: int = Field(2, ge=0, le=MAX_RANK)
    home_grid: dict[str, Any] | None = None
    """The grid that the model was made for, if it has been moved to another."""
    classes: int = Field(9, ge=2, le=MAX_CLASSES)
    class_names: list[str] | None = None
    labels: list[int | str] | None = None
    """The data's own label for each class."""

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        for key, values in ("class_names", self.class_names), ("labels", self.labels):
            if values is not None and len(values) != self.classes:
                raise ValueError(f"{len(values)} {key} for {self.classes} classes")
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
