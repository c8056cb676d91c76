"""Where in a classifier equivariance is lost, and how much each layer aliases."""

from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from spherical.analysis.aliasing import Aliasing, compare, compare_fields, fine_grids
from spherical.analysis.equivariance import TRIALS, Features, errors_by_output
from spherical.analysis.probing import (
    call,
    random_coefficients,
    relative_error,
    to_coefficients,
    to_field,
)
from spherical.analysis.tracing import centred, source_coefficients, trace
from spherical.geometry.rotations import random_rotations
from spherical.models.classifier import Classifier
from spherical.models.factory import on_grid

# Fine grids are costly, so aliasing is measured on this many of the inputs.
ALIASING_INPUTS = 6


def audit(model: Classifier, sources: Tensor | None = None) -> dict[str, Any]:
    """Errors for each layer and the logits, on encoded images or else on random signals.

    Equivariance errors accumulate from the input on. Aliasing is each layer's own, given the
    band-limited part of its real input; for the logits it is the whole network's.
    """
    inputs = _random_inputs(model) if sources is None else source_coefficients(model, sources)
    equivariance = layer_equivariance(model, inputs)
    aliasing = layer_aliasing(model, inputs[:, :ALIASING_INPUTS])
    result: dict[str, Any] = {
        "degree": model.band,
        "layers": {
            name: {
                **equivariance[name],
                "aliasing": found.error,
                "truncation": found.truncation,
                "aliasing_uncertainty": found.uncertainty,
                "converged": found.converged,
            }
            for name, found in aliasing.items()
        },
        "float64_generic": layer_equivariance(deepcopy(model).double(), inputs)["logits"][
            "generic"
        ],
    }
    if sources is not None:
        # Through the model's own projection, so that point sampling shows too.
        upright, rotated = (
            centred(model.logits(model.projection.sample(sources, rotations)))
            for rotations in (None, random_rotations(len(sources), seed=0))
        )
        result["end_to_end"] = relative_error(rotated, upright)
    return result


def layer_equivariance(model: Classifier, inputs: Tensor) -> dict[str, dict[str, float]]:
    def probe(coefficients: Tensor) -> dict[str, Features]:
        features = {}
        for name, layer, kind, values in trace(model, coefficients):
            if kind == "field":
                values = to_coefficients(values, model.domain.grid, model.band)
            parity = None if kind == "invariant" else getattr(layer, "parity", torch.ones(1)).cpu()
            features[name] = Features(values, parity)
        return features

    return errors_by_output(probe, inputs)


def layer_aliasing(model: Classifier, inputs: Tensor) -> dict[str, Aliasing]:
    band, grid = model.band, model.domain.grid
    grids = [grid, *fine_grids(grid, band)]
    twins = [model, *(on_grid(model, fine) for fine in grids[1:])]
    found = {}
    for before, step in pairwise([*trace(model, inputs)][:-1]):
        layers = [twin.body.get_submodule(step.name) for twin in twins]
        given = [before.values] * 3
        if before.kind == "field":
            coefficients = to_coefficients(before.values, grid, band)
            given = [to_field(coefficients, points) for points in grids]
        outputs = [call(layer, values) for layer, values in zip(layers, given, strict=True)]
        if step.kind == "field":
            found[step.name] = compare_fields(outputs, grids, band, band)
        else:
            discarded = getattr(layers[-1], "truncation", None)
            with torch.no_grad():
                truncation = discarded(given[-1].to(model.vertices)) if discarded else 0.0
            found[step.name] = compare(outputs, truncation)
    found["logits"] = compare([[*trace(twin, inputs)][-1].values for twin in twins])
    return found


def _random_inputs(model: Classifier) -> Tensor:
    config = model.config
    inputs = random_coefficients(model.domain.band_limit, TRIALS, config.channels)
    inputs *= config.input_std
    inputs[0] += config.input_mean * (4 * torch.pi) ** 0.5
    return inputs
