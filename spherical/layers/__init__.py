"""Torch modules on fields ``(points, batch, channels)`` or on their harmonic coefficients."""

from typing import TYPE_CHECKING

from spherical.lazy import lazy_names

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
    from spherical.layers.products import ParityFilter as ParityFilter
    from spherical.layers.products import ProductBlock as ProductBlock
    from spherical.layers.products import SmoothFilter as SmoothFilter
    from spherical.layers.spectral import SpectralConvLayer as SpectralConvLayer
    from spherical.layers.spectral import ZonalFilter as ZonalFilter
    from spherical.layers.spectrum import LogSpectrum as LogSpectrum
    from spherical.layers.spin import SpinBlock as SpinBlock
    from spherical.layers.spin import SpinProduct as SpinProduct
    from spherical.layers.types import FeatureType as FeatureType
    from spherical.layers.types import output_type as output_type

# So that a model depends only on the layers that it names.
__getattr__, __dir__, __all__ = lazy_names(__name__)
