"""The `publish` section of params.yaml."""

from pydantic import Field

from spherical.config import Settings

TIMEOUT_SECONDS = 300.0
# These show the user's data.
PRIVATE_FIGURES = ("figures/examples.png", "figures/predictions.png")


class PublishSettings(Settings):
    """Where a run is published, and what may leave the machine."""

    bucket: str | None = Field(None, pattern=r"^(hf://buckets/[^/\s]+/[^/\s]+(/.*)?)?$")
    private: bool = True
    """Create a private bucket, and refuse a public one."""
    pictures: bool | None = None
    """Whether to upload pictures of the inputs and the targets. None does so for MNIST alone."""
    timeout_seconds: float = Field(TIMEOUT_SECONDS, gt=0)
