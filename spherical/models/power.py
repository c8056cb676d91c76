"""The angular power spectrum, as features: all that an isotropic Gaussian field has to tell."""

from collections import OrderedDict

from torch import nn

from spherical.layers.activation import BandAnalysis
from spherical.layers.spectrum import LogSpectrum
from spherical.models.domain import Domain


def build(domain: Domain) -> nn.Sequential:
    """Only the head learns. It gets a feature for each channel and degree up to the band limit."""
    band = domain.band_limit
    return nn.Sequential(
        OrderedDict(analysis=BandAnalysis(domain.grid, band), spectrum=LogSpectrum(band))
    )
