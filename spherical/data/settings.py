"""The `data` section of the params."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from spherical.config import Settings

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

ChannelPair = Annotated[list[int | str], Field(min_length=2, max_length=2)]


class DataSettings(Settings):
    """Where the labelled inputs are, and how to split them. params.yaml explains each key."""

    path: str = Field(min_length=1)
    url: str | None = Field(None, pattern=r"^https?://")
    idx_prefix: str = ""
    variables: list[str] | None = Field(None, min_length=1)
    vectors: list[ChannelPair] | None = None
    grid: dict[str, Any] | None = None
    sphere: str | None = Field(None, min_length=1)
    channel_axis: Literal["first", "last"] | None = None
    labels: str | None = Field(None, min_length=1)
    label_column: str | None = Field(None, min_length=1)
    targets: list[str] | None = Field(None, min_length=1)
    target_path: str | None = Field(None, min_length=1)
    target_vectors: list[ChannelPair] | None = None
    lead: int | None = Field(None, ge=1)
    background_label: int | None = None
    drop_labels: list[int | str] | None = None
    class_names: list[str] | dict[int | str, str] | None = None
    mnist_style: bool | None = None
    rotations: Literal["all", "polar"] = "all"
    split: Literal["random", "time"] | None = None
    group: str | None = Field(None, min_length=1)
    validation_fraction: float = Field(0.1, gt=0, lt=1)
    test_fraction: float = Field(0.15, gt=0, lt=1)
    limit: int | None = Field(None, ge=10)
    seed: int = Field(0, ge=0)

    @property
    def label_file(self) -> Path | None:
        """The table or array that `labels` names; None if it names a variable."""
        is_file = self.labels and self.labels.lower().endswith((*TABLE_SUFFIXES, ".npy"))
        return Path(str(self.labels)) if is_file else None
