"""Each layer's aliasing, against twins of the network on finer grids, one twin at a time."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from spherical.analysis.aliasing import (
    REFINEMENTS,
    Aliasing,
    fine_degree,
    fine_grid,
    fine_points,
    kept_and_whole,
)
from spherical.analysis.cost import Cost, table_bytes
from spherical.analysis.probing import (
    RelativeError,
    call,
    forget_transforms,
    relative_error,
    to_coefficients,
    to_field,
)
from spherical.analysis.tracing import Step, final_step, layers_of, trace
from spherical.errors import SphericalError
from spherical.geometry.grid import Grid
from spherical.geometry.quadrature import quadrature
from spherical.models.body import make_body, make_neck
from spherical.models.domain import Domain
from spherical.models.network import Network

# Tried first where the usual references may not fit.
SMALL_REFINEMENT = 2
# The references of smaller grids are no smaller, and always fit.
SMALL_GRID = 300


class Twin(nn.Module):
    """A model's body, neck and head on another domain, without the costly rest of a `Network`."""

    def __init__(self, model: Network, domain: Domain) -> None:
        super().__init__()
        self.grid, self.body = domain.grid, make_body(model.build, domain, model.config)
        field = torch.zeros(len(self.grid), 1, model.config.width)
        values = call(self.body, field).to(field)
        pair = values.expand(*values.shape[:-2], 2, -1)
        self.neck = make_neck(self.body, pair, domain, model.config)
        features = values if self.neck is None else self.neck(values, field)
        self.head = model.task.head(features.shape[-1], self.grid)


class Response(NamedTuple):
    """What each layer makes of the band-limited part of its real input, on one grid."""

    points: int
    table_bytes: int
    outputs: dict[str, Tensor]
    truncation: dict[str, float]


def layer_aliasing(model: Network, inputs: Tensor, cost: Cost) -> dict[str, Any]:
    """The ``layers``' figures, the ``points`` of the references, and any ``notes`` on them."""
    grid = model.grid
    own = _respond(model, model, inputs, cost)
    references: list[Response] = []

    def fits(refinement: int) -> bool:
        last, points = [own, *references][-1], fine_points(grid, model.band, refinement)
        # At worst, tables grow with the square of the points, as a neighbourhood's do.
        growth = points / max(last.points, SMALL_GRID)
        return cost.fits(last.table_bytes * growth**2, points / max(len(grid), SMALL_GRID))

    obstacle = None
    for refinement in REFINEMENTS if fits(REFINEMENTS[0]) else (SMALL_REFINEMENT, *REFINEMENTS):
        try:
            if not fits(refinement):
                raise SphericalError("it would take too much memory")
            references = [*references[-1:], _twin_response(model, refinement, inputs, cost)]
        except SphericalError as error:
            obstacle = f"the model was not rebuilt with {refinement} times its points, as {error}"
            break
        finally:
            forget_transforms()

    outcome = "has a coarser reference than usual" if references else "was not measured"
    return {
        "layers": {name: _figures(name, own, references) for name in own.outputs},
        "points": [reference.points for reference in references],
        "notes": [f"Aliasing {outcome}: {obstacle}."] if obstacle else [],
    }


def _figures(name: str, own: Response, references: list[Response]) -> dict[str, Any]:
    # Of the model itself, and of the coarser reference, against the finest.
    distances = [
        relative_error(response.outputs[name], references[-1].outputs[name])
        for response in [own, *references][:-1]
    ]
    error, uncertainty = [*distances, None, None][:2]
    return {
        "aliasing": error,
        "truncation": references[-1].truncation[name] if references else None,
        "aliasing_uncertainty": uncertainty,
        "converged": len(distances) == 2 and Aliasing(distances[0], 0, distances[1]).converged,
    }


def _twin_response(model: Network, refinement: int, inputs: Tensor, cost: Cost) -> Response:
    grid = fine_grid(model.grid, model.band, refinement)
    domain = replace(
        model.domain,
        grid=grid,
        quadrature=lambda degree: quadrature(fine_degree(2 * degree, refinement)),
    )
    try:
        with torch.random.fork_rng(devices=[]):
            twin = Twin(model, domain).to(model.vertices)
    except SphericalError as error:
        # Its advice would be for a user who had chosen this grid.
        raise SphericalError(f"it cannot be built on the {grid}") from error
    try:
        twin.load_state_dict(model.state_dict())
    except RuntimeError:
        raise SphericalError("its weights do not fit its architecture on another grid") from None
    return _respond(model, twin.eval(), inputs, cost)


def _respond(model: Network, parts: Network | Twin, inputs: Tensor, cost: Cost) -> Response:
    grid, layers = parts.grid, dict(layers_of(parts.body))
    outputs, lost = defaultdict(list), defaultdict[str, RelativeError](RelativeError)
    for rows in cost.chunks(inputs.shape[1], len(grid) / len(model.grid)):
        for before, step in pairwise(trace(model, inputs[:, rows])):
            if (layer := layers.get(step.name)) is not None:
                output = _layer_response(model, layer, grid, before, step, lost[step.name])
            else:
                field = to_field(inputs[:, rows], grid)
                output = final_step(model, parts, call(parts.body, field), field).values
            by_input = output if step.kind == "invariant" else output.transpose(0, 1)
            outputs[step.name].append(by_input)
    return Response(
        len(grid),
        table_bytes(parts),
        {name: torch.cat(parts) for name, parts in outputs.items()},
        {name: float(lost[name]) for name in outputs},
    )


@torch.no_grad()
def _layer_response(
    model: Network, layer: nn.Module, grid: Grid, before: Step, step: Step, lost: RelativeError
) -> Tensor:
    """Coefficients or invariants. What they leave out of the layer's output goes to ``lost``."""
    given, is_twin = before.values, grid is not model.grid
    if before.kind == "field":
        given = to_field(to_coefficients(given, model.grid, model.band), grid)
    output = call(layer, given)
    if step.kind == "field":
        field, output = output, to_coefficients(output, grid, model.band)
        if is_twin:
            lost.add(*kept_and_whole(output, field, grid))
    elif is_twin and (truncation := getattr(layer, "truncation", None)):
        # The layer gives a share, so each input counts alike.
        lost.difference += given.shape[1] * truncation(given.to(model.vertices)) ** 2
        lost.scale += given.shape[1]
    return output
