"""Checks that the peers compute the same operators as our layers, on every grid they are given."""

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers import E3nnConv, HarmonicsConv, convolutions, e3nn_activation
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.geometry.harmonics import band_limit_of, harmonics
from spherical.geometry.icosphere import icosphere
from spherical.layers.activation import OversampledActivation
from spherical.layers.spectral import SpectralConvLayer

TOLERANCE = 2e-4


@torch.no_grad()
def check_agreement(rank: int, lmax: int) -> dict[str, float]:
    """Each library gets one function on its own grid; its answer must be ours, resampled."""
    mesh = icosphere(rank)
    ours = SpectralConvLayer(mesh, 3, 3, lmax)
    inputs = random_coefficients(lmax, 2, 3)
    filtered = ours.analysis(ours(to_field(inputs, mesh).float()))
    squared = OversampledActivation(torch.square, lmax)(inputs.float())
    errors = {
        f"{name} convolution": max(
            relative_error(peer(_image(inputs, peer)), _image(filtered, peer))
            for peer in peers.values()
        )
        for name, peers in convolutions(lmax, len(mesh), ours.filter).items()
    }
    e3nn = E3nnConv((2 * lmax + 2, 2 * lmax + 2), lmax, None)
    activation = e3nn_activation(torch.square, lmax, (4 * lmax + 2, 4 * lmax + 2))
    given, expected = (e3nn.analysis(_image(values, e3nn)) for values in (inputs, squared))
    # e3nn scales every activation to a second moment of 1.
    errors["e3nn activation"] = relative_error(activation(given) / activation.act.cst, expected)
    if not max(errors.values()) < TOLERANCE:
        raise AssertionError(f"the peers compute something else at lmax {lmax}: {errors}")
    return errors


def _image(coefficients: Tensor, peer: HarmonicsConv | E3nnConv) -> Tensor:
    basis = harmonics(peer.points, band_limit_of(len(coefficients)))
    values = np.tensordot(coefficients.double().numpy(), basis, (0, 1))
    return torch.tensor(values).unflatten(-1, peer.shape).float()
