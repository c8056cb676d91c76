"""The schema of a file in studies/."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from spherical.config import Name, Seeds, Settings


class Contrast(Settings):
    """Two models, each ``RUN/MODEL``, that differ in one cause of the rotation gap."""

    model: str
    cause: str
    present: str
    removed: str


class Row(Settings):
    """One recipe, as the ``RUN/MODEL`` trained on rotated inputs and that trained on upright."""

    series: str
    label: str
    rotated: str
    upright: str | None = None


class Published(Settings):
    """Accuracies are in per cent."""

    label: str
    source: str
    params: int = Field(ge=1)
    r_r: float = Field(ge=0, le=100)
    nr_nr: float | None = None
    nr_r: float | None = None


class Record(Settings):
    rows: list[Row] = Field(min_length=1)
    published: list[Published] = Field(min_length=1)
    notes: list[str] = Field(default_factory=list)


def _plain(value: Any) -> Any:
    """NumPy's and torch's scalars as Python's, and NaN as None."""
    value = value.item() if hasattr(value, "item") else value
    return None if value != value else value


class Finding(Settings):
    """A section that a study's script adds to the report."""

    title: str
    text: str = ""
    picture: str | None = Field(None, pattern=r"^[\w-]+\.png$")
    """A file in the report's folder."""
    rows: list[dict[str, Annotated[str | bool | int | float | None, BeforeValidator(_plain)]]] = (
        Field(default_factory=list)
    )


def _not_results(name: str) -> str:
    if name.lower() in ("metrics", "findings"):
        raise ValueError(f"that checkpoint's config would take the place of {name}.json")
    return name


class Study(Settings):
    title: str
    seeds: Seeds
    runs: dict[Name, dict[str, Any]] = Field(min_length=1)
    seeds_of: dict[Name, Seeds] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    contrasts: list[Contrast] = Field(default_factory=list)
    keep: dict[Annotated[Name, AfterValidator(_not_results)], str] = Field(default_factory=dict)
    record: Record | None = None
    script: Name | None = None
    notes: list[str] = Field(default_factory=list)
    audit: bool = True

    @property
    def audited(self) -> bool:
        return self.audit and not self.record

    def seeds_for(self, run: str) -> list[int]:
        return self.seeds_of.get(run, self.seeds)

    def named_models(self) -> set[str]:
        pairs: list[tuple[str, str | None]] = [(c.present, c.removed) for c in self.contrasts]
        pairs += [(row.rotated, row.upright) for row in self.record.rows] if self.record else []
        return {*self.labels, *self.keep.values(), *(end for pair in pairs for end in pair if end)}
