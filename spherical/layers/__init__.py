"""Torch modules on fields ``(points, batch, channels)`` or on their harmonic coefficients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spherical.layers.activation import GELU, BandAnalysis, OversampledActivation
    from spherical.layers.attention import SoLALayer
    from spherical.layers.bearings import BearingActivation
    from spherical.layers.linear import PointwiseLinear
    from spherical.layers.magnifier import Magnifier
    from spherical.layers.normalisation import SphereNorm
    from spherical.layers.pooling import CoefficientMean, LogPower, SphereMean
    from spherical.layers.products import AxisField, FieldProducts, ProductBlock, SmoothFilter
    from spherical.layers.spectral import SpectralConvLayer, ZonalFilter
    from spherical.layers.spin import SpinBlock, SpinProduct
    from spherical.layers.types import FeatureType, output_type

__all__ = [
    "GELU",
    "AxisField",
    "BandAnalysis",
    "BearingActivation",
    "CoefficientMean",
    "FeatureType",
    "FieldProducts",
    "LogPower",
    "Magnifier",
    "OversampledActivation",
    "PointwiseLinear",
    "ProductBlock",
    "SmoothFilter",
    "SoLALayer",
    "SpectralConvLayer",
    "SphereMean",
    "SphereNorm",
    "SpinBlock",
    "SpinProduct",
    "ZonalFilter",
    "output_type",
]

# Imported on first use, so that a model depends only on the layers that it names.
_HOMES = {
    "GELU": "activation",
    "BandAnalysis": "activation",
    "OversampledActivation": "activation",
    "SoLALayer": "attention",
    "BearingActivation": "bearings",
    "PointwiseLinear": "linear",
    "Magnifier": "magnifier",
    "SphereNorm": "normalisation",
    "CoefficientMean": "pooling",
    "LogPower": "pooling",
    "SphereMean": "pooling",
    "AxisField": "products",
    "FieldProducts": "products",
    "ProductBlock": "products",
    "SmoothFilter": "products",
    "SpectralConvLayer": "spectral",
    "ZonalFilter": "spectral",
    "SpinBlock": "spin",
    "SpinProduct": "spin",
    "FeatureType": "types",
    "output_type": "types",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
