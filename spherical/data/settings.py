"""The `data` section of the params."""

from pydantic import Field

from spherical.config import Settings


class DataSettings(Settings):
    """Where the labelled inputs are, and how to split them. params.yaml explains each key."""

    path: str = Field(min_length=1)
    url: str | None = Field(None, pattern=r"^https?://")
    idx_prefix: str = ""
    drop_labels: list[int | str] | None = None
    class_names: list[str] | None = None
    mnist_style: bool | None = None
    validation_fraction: float = Field(0.1, gt=0, lt=1)
    test_fraction: float = Field(0.15, gt=0, lt=1)
    limit: int | None = Field(None, ge=10)
    seed: int = Field(0, ge=0)
