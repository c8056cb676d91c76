"""The `publish` section of params.yaml."""

from pydantic import Field

from spherical.config import Settings

TIMEOUT_SECONDS = 300.0


class PublishSettings(Settings):
    """Where a run is published, and what may leave the machine."""

    bucket: str | None = Field(None, pattern=r"^(hf://buckets/[^/\s]+/[^/\s]+(/.*)?)?$")
    private: bool = True
    """Create a private bucket, and refuse a public one."""
    pictures: bool | None = None
    """Whether to upload the picture of the inputs. None does so for MNIST alone."""
    timeout_seconds: float = Field(TIMEOUT_SECONDS, gt=0)
