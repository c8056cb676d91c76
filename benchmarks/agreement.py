"""Checks that the peers compute the same operators as our layers."""

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers import E3nnConv, HarmonicsConv, e3nn_activation
from spherical.analysis.probing import random_coefficients, relative_error, to_field
from spherical.geometry.grid import Grid
from spherical.geometry.icosphere import icosphere
from spherical.geometry.quadrature import gauss_legendre
from spherical.layers.activation import OversampledActivation
from spherical.layers.spectral import SpectralConvLayer

TOLERANCE = 2e-4


@torch.no_grad()
def check_agreement(rank: int, lmax: int) -> dict[str, float]:
    """Each library gets one function on its own grid; its answer must be ours, resampled."""
    ours = SpectralConvLayer(icosphere(rank), 3, 3, lmax)
    inputs = random_coefficients(lmax, 2, 3)
    filtered = ours.analysis(ours(to_field(inputs, icosphere(rank)).float()))
    squared = OversampledActivation(torch.square, lmax)(inputs.float())

    harmonics = HarmonicsConv((lmax + 1, 2 * lmax + 2), lmax, ours.filter.weight)
    e3nn = E3nnConv(lmax, ours.filter)
    points = e3nn.synthesis.grid.reshape(-1, 3).double().numpy()
    e3nn_grid = Grid("e3nn grid", points, np.ones(len(points)))
    gauss_grid = gauss_legendre(2 * lmax)

    def image(coefficients: Tensor, grid: Grid, shape: tuple[int, int]) -> Tensor:
        return to_field(coefficients, grid).permute(1, 2, 0).unflatten(-1, shape).float()

    peers: list[tuple[str, HarmonicsConv | E3nnConv, Grid]] = [
        ("torch-harmonics convolution", harmonics, gauss_grid),
        ("e3nn convolution", e3nn, e3nn_grid),
    ]
    errors = {
        name: relative_error(
            peer(image(inputs, grid, peer.shape)), image(filtered, grid, peer.shape)
        )
        for name, peer, grid in peers
    }
    activation = e3nn_activation(torch.square, lmax, (4 * lmax + 2) ** 2)
    given, expected = (e3nn.analysis(image(c, e3nn_grid, e3nn.shape)) for c in (inputs, squared))
    # e3nn scales every activation to a second moment of 1.
    errors["e3nn activation"] = relative_error(activation(given) / activation.act.cst, expected)
    if not max(errors.values()) < TOLERANCE:
        raise AssertionError(f"the peers compute something else at lmax {lmax}: {errors}")
    return errors
