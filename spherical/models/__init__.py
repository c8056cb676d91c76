"""Models, one to a file. Each file has ``build(domain, *, options) -> nn.Sequential``."""

from spherical.models.factory import make_model

__all__ = ["make_model"]
