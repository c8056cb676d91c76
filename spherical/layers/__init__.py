"""Torch modules on fields ``(points, batch, channels)`` or on their harmonic coefficients."""

from spherical.layers.activation import GELU, BandAnalysis, OversampledActivation
from spherical.layers.attention import SoLALayer
from spherical.layers.bearings import BearingActivation
from spherical.layers.linear import PointwiseLinear
from spherical.layers.magnifier import Magnifier
from spherical.layers.normalisation import SphereNorm
from spherical.layers.pooling import CoefficientMean, LogPower, SphereMean
from spherical.layers.spectral import SpectralConvLayer, ZonalFilter
from spherical.layers.spin import SpinBlock, SpinProduct
from spherical.layers.types import FeatureType, output_type

__all__ = [
    "GELU",
    "BandAnalysis",
    "BearingActivation",
    "CoefficientMean",
    "FeatureType",
    "LogPower",
    "Magnifier",
    "OversampledActivation",
    "PointwiseLinear",
    "SoLALayer",
    "SpectralConvLayer",
    "SphereMean",
    "SphereNorm",
    "SpinBlock",
    "SpinProduct",
    "ZonalFilter",
    "output_type",
]
