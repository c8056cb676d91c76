"""The same network as `mlp`. Only its training differs: it sees rotated inputs."""

from spherical.models.mlp import build

__all__ = ["build"]
