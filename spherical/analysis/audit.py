"""Where in a network equivariance is lost, and how much each layer aliases."""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from torch import Tensor

from spherical.analysis.cost import Cost, table_bytes, transform_passes
from spherical.analysis.equivariance import FAMILIES, TRIALS, Features, errors_by_output
from spherical.analysis.probing import (
    RelativeError,
    call,
    random_coefficients,
    to_coefficients,
)
from spherical.analysis.tracing import (
    final_step,
    first_sources,
    input_signs,
    source_coefficients,
    trace,
)
from spherical.analysis.twins import layer_aliasing
from spherical.data.sources import Sources
from spherical.geometry.icosphere import Icosphere
from spherical.models.network import Network

MOST_TRIALS, FEWEST_TRIALS = 1000, 4
# Fine grids are costly, so aliasing is measured on at most this many of the inputs.
ALIASING_INPUTS = 6
# What a trial and an input for aliasing cost, in passes with every layer analysed.
TRIAL_PASSES, ALIASING_PASSES = 8, 40


def audit(model: Network, inputs: Any = None) -> dict[str, Any]:
    """Measure, layer by layer, how far a model is from commuting with rotations, and its aliasing.

    A large model gets fewer trials, and coarser references where fine ones would not fit in
    memory. The model is left as it was.

    Args:
        model: Any model, trained or not.
        inputs: Images or values on the model's grid, as `fit` takes them, of which at most the
            first 1,000 are used. By default the inputs are random signals.

    Returns:
        A dict. ``layers`` has each layer's relative errors, and last those of the ``logits``,
        or of the ``outputs`` if the targets are numbers. Maps are compared as fields.
        The ``icosahedral``, ``generic`` and ``reflection`` errors accumulate from the input on.
        ``aliasing`` is the layer's own; in that last row it is the whole network's. ``notes`` says
        what could not be measured in full, and a figure that is missing is None.
    """
    config, cost, passes = model.config, Cost.of(model), transform_passes(model.band)
    most = min(MOST_TRIALS, cost.affordable(TRIAL_PASSES * passes, FEWEST_TRIALS))
    if inputs is None:
        coefficients = random_coefficients(model.domain.band_limit, min(most, TRIALS), config.width)
    else:
        sources = first_sources(model, inputs, most)
        coefficients = source_coefficients(model, sources)
    given = Features(coefficients, input_signs(model))
    trials = max(coefficients.shape[1], min(most, TRIALS))

    def probe(values: Tensor) -> Iterator[tuple[str, Features]]:
        for name, kind, output, signs in trace(model, values):
            if kind == "field":
                output = to_coefficients(output, model.grid, model.band)
            yield name, Features(output, signs)

    families = [*FAMILIES, "polar"] if config.rotations == "polar" else FAMILIES
    equivariance = errors_by_output(probe, given, cost.chunks(trials), families)
    float64 = _generic_error_in_float64(model, given, trials, cost)
    few = min(ALIASING_INPUTS, cost.affordable(ALIASING_PASSES * passes))
    aliasing = layer_aliasing(model, coefficients[:, :few], cost)
    skipped = ["The model was not run in float64, as that would take too much memory."]
    result = {
        "degree": model.band,
        "icosphere": isinstance(model.grid, Icosphere),
        "trials": trials,
        "reference_points": aliasing["points"],
        "layers": {name: equivariance[name] | row for name, row in aliasing["layers"].items()},
        "float64_generic": float64,
        "notes": aliasing["notes"] + skipped * (float64 is None),
    }
    if inputs is not None:
        result["end_to_end"] = _end_to_end(model, sources, cost)
    return result


def _generic_error_in_float64(
    model: Network, inputs: Features, trials: int, cost: Cost
) -> float | None:
    if not cost.fits(table_bytes(model)):
        return None
    precise = deepcopy(model).cpu().double()

    def outputs(values: Tensor) -> Iterator[tuple[str, Features]]:
        [last] = deque(trace(precise, values), maxlen=1)
        yield "last", Features(last.values, last.signs)

    return errors_by_output(outputs, inputs, cost.chunks(trials), ["generic"])["last"]["generic"]


def _end_to_end(model: Network, sources: Sources, cost: Cost) -> float:
    """Through the model's own projection, so that point sampling shows too."""

    def outputs(fields: Tensor) -> Features:
        field = model.as_field(fields)
        last = final_step(model, model, call(model.body, field), field)
        return Features(last.values, last.signs)

    error, rotations = RelativeError(), model.projection.random_rotations(len(sources), 0)
    for rows in cost.chunks(len(sources)):
        rotated, upright = (
            outputs(model.projection.sample(sources[rows], turns))
            for turns in (rotations[rows], None)
        )
        error.add(rotated.values, upright.rotated(rotations[rows]))
    return float(error)
