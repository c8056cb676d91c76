"""A trained model seen through harmonics and Fourier series."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.analysis.fourier import fourier_coefficients, largest_terms
from spherical.analysis.predictions import predict_sources
from spherical.analysis.probing import to_coefficients, to_field
from spherical.analysis.tracing import centred, source_coefficients, trace
from spherical.data.splits import Split
from spherical.geometry.harmonics import band_limit_of, degrees
from spherical.geometry.icosphere import icosphere
from spherical.geometry.rotations import turns
from spherical.layers.spectral import ZonalFilter
from spherical.models.classifier import Classifier

FIVE_FOLD_AXIS = icosphere(0).points[0]
TILTS = (0, 15, 30, 45, 60, 90, 135, 180)
PROFILE_ANGLES = tuple(range(0, 181, 5))
SPECTRUM_INPUTS = 128
# Multiples of 5, so that waves too fast for the steps fold back onto multiples of 5 too.
ONE_TURN_STEPS, TWO_TURN_STEPS = 115, 35


def lens(model: Classifier, data: Split) -> dict[str, Any]:
    sources = torch.from_numpy(data.sources)
    coefficients = source_coefficients(model, sources)
    label = int(data.labels[0])
    one = logit_over_turns(model, sources[0], label, [FIVE_FOLD_AXIS], ONE_TURN_STEPS)
    two = logit_over_turns(
        model, sources[0], label, [FIVE_FOLD_AXIS, np.array([1.0, 0, 0])], TWO_TURN_STEPS
    )
    return {
        "power": layer_power(model, coefficients[:, :SPECTRUM_INPUTS]),
        "filters": {
            name.removesuffix(".filter"): describe_filter(layer)
            for name, layer in model.body.named_modules()
            if isinstance(layer, ZonalFilter)
        },
        "lost_without_degree": accuracy_lost_by_degree(model, coefficients, data.labels),
        "tilt": dict(zip(TILTS, accuracy_by_tilt(model, data, TILTS), strict=True)),
        "one_turn": {"logit": one.tolist(), **_series(one)},
        "two_turns": _series(two),
    }


def degree_power(coefficients: Tensor) -> np.ndarray:
    """Each degree's share of the energy, which no rotation changes."""
    energy = coefficients.square().flatten(1).sum(dim=1).numpy()
    return np.bincount(degrees(band_limit_of(len(energy))), energy) / (energy.sum() or 1)


def effective_degrees(shares: np.ndarray) -> float:
    """A measure of sparsity: n if the energy is spread evenly over n degrees.

    >>> effective_degrees(np.array([0.5, 0.0, 0.5]))
    2.0
    """
    return float(shares.sum() ** 2 / ((shares**2).sum() or 1))


def layer_power(model: Classifier, inputs: Tensor) -> dict[str, dict[str, Any]]:
    spectra = {"data": inputs}
    for name, _, kind, values in [*trace(model, inputs)][1:]:
        if kind == "field":
            spectra[name] = to_coefficients(values, model.domain.grid, model.band)
        elif kind == "coefficients":
            spectra[name] = values
    powers = {name: degree_power(values) for name, values in spectra.items()}
    return {
        name: {"shares": shares.tolist(), "effective_degrees": effective_degrees(shares)}
        for name, shares in powers.items()
    }


def zonal_profile(spectrum: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The kernel Σ_l w_l (2l + 1)/4π · P_l(cos θ) of spectra ``(degrees, filters)``."""
    scale = (2 * np.arange(len(spectrum)) + 1)[:, None] / (4 * np.pi)
    return np.polynomial.legendre.legval(np.cos(angles), spectrum * scale)


def describe_filter(layer: ZonalFilter, strongest: int = 6) -> dict[str, Any]:
    """The spectra and profiles of a layer's strongest pairs of channels."""
    spectra = layer.spectrum().detach().flatten(1).cpu().double().numpy()
    chosen = spectra[:, np.argsort(-(spectra**2).sum(axis=0), kind="stable")[:strongest]]
    profiles = zonal_profile(chosen, np.radians(PROFILE_ANGLES))
    return {"spectra": chosen.T.tolist(), "profiles": profiles.tolist()}


def accuracy_lost_by_degree(model: Classifier, inputs: Tensor, labels: np.ndarray) -> list[float]:
    """How much upright accuracy falls when each degree in turn is removed from the input."""
    degree_of = torch.tensor(degrees(band_limit_of(len(inputs))))[:, None, None]

    def accuracy_without(degree: int) -> float:
        signals = to_field(inputs * (degree_of != degree), model.domain.grid).transpose(0, 1)
        return float((model.logits(signals).argmax(dim=1).numpy() == labels).mean())

    whole = accuracy_without(-1)
    return [whole - accuracy_without(degree) for degree in range(int(degree_of.max()) + 1)]


def accuracy_by_tilt(model: Classifier, data: Split, tilts: tuple[int, ...]) -> list[float]:
    """Accuracy when each input is tipped by so many degrees, in a random direction."""
    bearing = np.random.default_rng(0).uniform(0, 2 * np.pi, len(data.labels))
    axes = np.stack([np.cos(bearing), np.sin(bearing), np.zeros_like(bearing)], axis=-1)
    answers = (predict_sources(model, data.sources, turns(axes, np.radians(t))) for t in tilts)
    return [float((answer == data.labels).mean()) for answer in answers]


def logit_over_turns(
    model: Classifier, source: Tensor, label: int, axes: list[np.ndarray], n: int
) -> np.ndarray:
    """One centred logit at ``n`` equal steps about each axis; the last axis's turn comes first."""
    rotations = np.eye(3)
    for axis in axes:
        rotations = rotations[..., None, :, :] @ turns(axis, np.arange(n) * 2 * np.pi / n)
    copies = source.expand(n ** len(axes), *source.shape)
    logits = model.logits(model.projection.sample(copies, rotations.reshape(-1, 3, 3)))
    return centred(logits.double())[:, label].numpy().reshape(rotations.shape[:-2])


def _series(values: np.ndarray) -> dict[str, Any]:
    """Named terms, and the share of the energy at each frequency, cos and sin together."""
    coefficients = fourier_coefficients(values)
    energy = coefficients**2 / ((coefficients**2).sum() or 1)
    for axis, n in enumerate(values.shape):
        energy = np.add.reduceat(energy, [0, *range(1, n, 2)], axis=axis)
    return {"terms": largest_terms(coefficients), "energy": energy.tolist()}
