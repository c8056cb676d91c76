"""Torch modules on fields ``(points, batch, channels)`` or on their harmonic coefficients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spherical.layers.activation import GELU as GELU
    from spherical.layers.activation import BandAnalysis as BandAnalysis
    from spherical.layers.activation import OversampledActivation as OversampledActivation
    from spherical.layers.attention import SoLALayer as SoLALayer
    from spherical.layers.bearings import BearingActivation as BearingActivation
    from spherical.layers.chebyshev import ChebyshevConv as ChebyshevConv
    from spherical.layers.linear import PointwiseLinear as PointwiseLinear
    from spherical.layers.magnifier import Magnifier as Magnifier
    from spherical.layers.normalisation import SphereNorm as SphereNorm
    from spherical.layers.pooling import CoefficientMean as CoefficientMean
    from spherical.layers.pooling import LogPower as LogPower
    from spherical.layers.pooling import SphereMean as SphereMean
    from spherical.layers.products import AxisField as AxisField
    from spherical.layers.products import FieldProducts as FieldProducts
    from spherical.layers.products import ProductBlock as ProductBlock
    from spherical.layers.products import SmoothFilter as SmoothFilter
    from spherical.layers.spectral import SpectralConvLayer as SpectralConvLayer
    from spherical.layers.spectral import ZonalFilter as ZonalFilter
    from spherical.layers.spectrum import LogSpectrum as LogSpectrum
    from spherical.layers.spin import SpinBlock as SpinBlock
    from spherical.layers.spin import SpinProduct as SpinProduct
    from spherical.layers.types import FeatureType as FeatureType
    from spherical.layers.types import output_type as output_type

# Imported on first use, so that a model depends only on the layers that it names.
_HOMES = {
    "GELU": "activation",
    "BandAnalysis": "activation",
    "OversampledActivation": "activation",
    "SoLALayer": "attention",
    "BearingActivation": "bearings",
    "ChebyshevConv": "chebyshev",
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
    "LogSpectrum": "spectrum",
    "SpinBlock": "spin",
    "SpinProduct": "spin",
    "FeatureType": "types",
    "output_type": "types",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
