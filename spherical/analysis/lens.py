"""A trained model seen through harmonics and Fourier series."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spherical.analysis.cost import Cost, transform_passes
from spherical.analysis.fourier import fourier_coefficients, largest_terms
from spherical.analysis.probing import to_coefficients, to_field
from spherical.analysis.tracing import centred, first_sources, source_coefficients, trace
from spherical.data.sources import Sources
from spherical.data.values import as_inputs
from spherical.errors import SphericalError
from spherical.geometry.harmonics import band_limit_of, degrees
from spherical.geometry.icosphere import Icosphere, icosphere
from spherical.geometry.rotations import turns
from spherical.layers.spectral import ZonalFilter
from spherical.models.answers import source_outputs
from spherical.models.modes import evaluating
from spherical.models.network import Network

FIVE_FOLD_AXIS = icosphere(0).points[0]
POLE, X_AXIS = np.array([0.0, 0, 1]), np.array([1.0, 0, 0])
TILTS = (0, 15, 30, 45, 60, 90, 135, 180)
PROFILE_ANGLES = tuple(range(0, 181, 5))
SPECTRUM_INPUTS = 128
FEWEST_INPUTS = 8
# Turning and scoring a map of targets makes a pass about so many times dearer.
MAP_PASSES = 8
# Beyond this many, degrees are removed from the input in groups.
MOST_GROUPS = 16
# Odd multiples of 5, so that waves too fast for the steps fold back onto multiples of 5 too.
ONE_TURN_STEPS, TWO_TURN_STEPS = (15, 35, 115), (5, 15, 35)


def lens(model: Network, inputs: Any, targets: Any) -> dict[str, Any]:
    """Look at what a model does with each degree of its input, and with the input's orientation.

    A large model gets fewer inputs and fewer steps in angle. The model is left as it was.

    Args:
        model: A trained model.
        inputs: Images or values on the model's grid, as `fit` takes them.
        targets: Their targets.

    Returns:
        A dict with the ``power`` in each degree at each layer, the ``filters``, the score that is
        ``lost_without_degree`` for each of the ``degree_groups``, and the score against ``tilt``.
        A classifier also has one logit's Fourier terms over ``one_turn`` and ``two_turns``. For
        ``rotations: polar`` nothing is tilted. What does not apply is None.
    """
    if len(targets := as_inputs(targets)) != len(inputs):
        raise SphericalError(f"there are {len(targets)} targets for {len(inputs)} inputs")
    cost, groups = Cost.of(model), degree_groups(model.domain.band_limit)
    passes = (1 + max(len(groups), len(TILTS))) * (MAP_PASSES if model.task.dense else 1)
    sources = first_sources(model, inputs, cost.affordable(passes, FEWEST_INPUTS))
    wanted = model.task.encode(targets[: len(sources)])
    few = min(SPECTRUM_INPUTS, cost.affordable(4 * transform_passes(model.band)))
    tilts, classifies = model.config.rotations != "polar", model.config.task == "classification"
    five_fold = tilts and isinstance(model.grid, Icosphere)
    axis = FIVE_FOLD_AXIS if five_fold else POLE

    def turning(axes: list[np.ndarray], choices: tuple[int, ...]) -> np.ndarray:
        steps = max(n for n in choices if n == choices[0] or n ** len(axes) <= cost.affordable(2))
        return logit_over_turns(model, sources[:1][0], int(wanted[0]), axes, steps)

    with evaluating(model):
        one = turning([axis], ONE_TURN_STEPS) if classifies else None
        two = turning([axis, X_AXIS], TWO_TURN_STEPS) if classifies and tilts else None
        return {
            "inputs": len(sources),
            "power": layer_power(model, sources.first(few), cost),
            "filters": {
                name.removesuffix(".filter"): describe_filter(layer)
                for name, layer in model.body.named_modules()
                if isinstance(layer, ZonalFilter)
            },
            "degree_groups": groups,
            "lost_without_degree": score_lost_by_degree(model, sources, wanted, groups, cost),
            "tilt": score_by_tilt(model, sources, wanted, cost) if tilts else None,
            "axis": "five-fold" if five_fold else "pole",
            "one_turn": None if one is None else {"logit": one.tolist(), **_series(one)},
            "two_turns": None if two is None else _series(two),
        }


def degree_power(coefficients: Tensor) -> np.ndarray:
    """Each degree's energy, which no rotation changes."""
    energy = coefficients.square().flatten(1).sum(dim=1).numpy()
    return np.bincount(degrees(band_limit_of(len(energy))), energy)


def effective_degrees(shares: np.ndarray) -> float:
    """A measure of sparsity: n if the energy is spread evenly over n degrees.

    >>> effective_degrees(np.array([0.5, 0.0, 0.5]))
    2.0
    """
    return float(shares.sum() ** 2 / ((shares**2).sum() or 1))


def layer_power(model: Network, sources: Sources, cost: Cost) -> dict[str, dict[str, Any]]:
    energies: dict[str, np.ndarray] = {}
    for rows in cost.chunks(len(sources)):
        inputs = source_coefficients(model, sources.take(rows))
        for name, kind, values, _ in trace(model, inputs):
            if name == "input":
                name, values = "data", inputs[..., : model.config.channels]
            elif kind == "field":
                values = to_coefficients(values, model.grid, model.band)
            if kind != "invariant":
                energies[name] = energies.get(name, 0) + degree_power(values)
    return {
        name: {
            "shares": (energy / (energy.sum() or 1)).tolist(),
            "effective_degrees": effective_degrees(energy),
        }
        for name, energy in energies.items()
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


def degree_groups(band: int) -> list[list[int]]:
    """The lowest and highest degree of each group. Groups widen with the degree, if they must.

    >>> degree_groups(2), degree_groups(127)[-1]
    ([[0, 0], [1, 1], [2, 2]], [93, 127])
    """
    count = min(band + 1, MOST_GROUPS)
    ends = np.maximum(np.arange(1, count + 1), np.geomspace(1, band + 1, count).round())
    return [[int(low), int(end) - 1] for low, end in pairwise([0, *ends])]


def score_lost_by_degree(
    model: Network, sources: Sources, targets: np.ndarray, groups: list[list[int]], cost: Cost
) -> list[float]:
    """How much worse the upright score is when each group of degrees is removed from the input."""
    degree_of = torch.tensor(degrees(model.domain.band_limit))
    records: list[list[np.ndarray]] = [[] for _ in range(1 + len(groups))]
    for rows in cost.chunks(len(sources)):
        inputs = source_coefficients(model, sources.take(rows))
        for found, (low, high) in zip(records, [[0, -1], *groups], strict=True):
            kept = inputs.clone()
            # Masks stay whole.
            kept[(low <= degree_of) & (degree_of <= high), :, : model.config.channels] = 0
            fields = to_field(kept, model.grid).transpose(0, 1)
            found.append(_records(model, fields, sources[rows], targets[rows], None))
    whole, *others = (model.task.scored(targets, np.concatenate(found)) for found in records)
    return [(whole - score) * (1 if model.task.higher_is_better else -1) for score in others]


def score_by_tilt(
    model: Network, sources: Sources, targets: np.ndarray, cost: Cost
) -> dict[int, float]:
    """The score when each input is tipped by so many degrees, in a random direction."""
    bearing = np.random.default_rng(0).uniform(0, 2 * np.pi, len(sources))
    axes = np.stack([np.cos(bearing), np.sin(bearing), np.zeros_like(bearing)], axis=-1)
    records: dict[int, list[np.ndarray]] = {tilt: [] for tilt in TILTS}
    for rows in cost.chunks(len(sources)):
        for tilt, found in records.items():
            rotations = turns(axes[rows], np.radians(tilt))
            fields = model.projection.sample(sources[rows], rotations)
            found.append(_records(model, fields, sources[rows], targets[rows], rotations))
    return {t: model.task.scored(targets, np.concatenate(found)) for t, found in records.items()}


def _records(
    model: Network,
    fields: Tensor,
    sources: Tensor,
    targets: np.ndarray,
    rotations: np.ndarray | None,
) -> np.ndarray:
    outputs, wanted = model.outputs(fields, in_units=False), model.task.batch(targets, rotations)
    return model.task.records(
        outputs, wanted, partial(model.projection.signals, sources, rotations)
    )


def logit_over_turns(
    model: Network, source: Tensor, label: int, axes: list[np.ndarray], n: int
) -> np.ndarray:
    """One centred logit at ``n`` equal steps about each axis; the last axis's turn comes first."""
    rotations = np.eye(3)
    for axis in axes:
        rotations = rotations[..., None, :, :] @ turns(axis, np.arange(n) * 2 * np.pi / n)
    copies = Sources(source.numpy()[None], np.zeros(n ** len(axes), int))
    logits = source_outputs(model, copies, rotations.reshape(-1, 3, 3))
    return centred(logits.double())[:, label].numpy().reshape(rotations.shape[:-2])


def _series(values: np.ndarray) -> dict[str, Any]:
    """Named terms, and the share of the energy at each frequency, cos and sin together."""
    coefficients = fourier_coefficients(values)
    energy = coefficients**2 / ((coefficients**2).sum() or 1)
    for axis, n in enumerate(values.shape):
        energy = np.add.reduceat(energy, [0, *range(1, n, 2)], axis=axis)
    return {"terms": largest_terms(coefficients), "energy": energy.tolist()}
