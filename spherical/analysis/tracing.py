"""A network's activations, layer by layer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from spherical.analysis.probing import call, to_field
from spherical.data.sources import Sources
from spherical.data.values import as_inputs, slices
from spherical.errors import SphericalError
from spherical.layers.types import FIELD, INVARIANT, output_type
from spherical.models.network import Network


class Step(NamedTuple):
    name: str
    kind: str
    """``field``, ``coefficients`` or ``invariant``."""
    values: Tensor
    signs: Tensor | None
    """Each channel's sign under a reflection; None for invariants."""


def trace(model: Network, coefficients: Tensor) -> Iterator[Step]:
    """The input on the model's grid, each layer's output, and the logits, centred."""
    values, given = to_field(coefficients, model.grid), FIELD
    signs: Tensor | None = input_signs(model)
    yield Step("input", given.kind, values, signs)
    for name, layer in layers_of(model.body):
        values = call(layer, values)
        # A user's own pooling need not declare itself.
        given = INVARIANT if values.ndim == 2 else output_type(layer, given)
        # With no weights to mix them, channels that are odd stay so.
        passes_on = given.parity == (1,) and next(layer.parameters(), None) is None
        if given.kind == "invariant":
            signs = None
        elif not (passes_on and signs is not None and len(signs) == values.shape[-1]):
            signs = given.signs(values.shape[-1])
        yield Step(name, given.kind, values, signs)
    yield Step("logits", "invariant", centred(call(model.head, values)), None)


def layers_of(body: nn.Sequential) -> list[tuple[str, nn.Module]]:
    """Every layer in order. ``named_children`` would skip one that is used a second time."""
    modules = body.named_modules(remove_duplicate=False)
    return [(name, layer) for name, layer in modules if name and "." not in name]


def input_signs(model: Network) -> Tensor:
    """A vector reaches the body as its gradient and its curl, and a reflection reverses curl."""
    signs = torch.ones(model.config.width, dtype=torch.float64)
    signs[[curl for _, curl in model.config.vectors]] = -1
    return signs


def centred(logits: Tensor) -> Tensor:
    """A constant added to every class changes no prediction, and would flatter any error."""
    return logits - logits.mean(dim=-1, keepdim=True)


def first_sources(model: Network, inputs: Any, count: int) -> Sources:
    """The first ``count`` of raw or encoded inputs. The rest are not read."""
    inputs = inputs if isinstance(inputs, Sources) else as_inputs(inputs)
    if not len(inputs):
        raise SphericalError("there are no inputs to measure on")
    if isinstance(inputs, Sources):
        return inputs.first(count)
    return model.projection.encode(inputs[:count])


def source_coefficients(model: Network, sources: Sources) -> Tensor:
    """The body's input as ``(harmonics, n, width)``, band-limited even if it samples points."""
    parts = slices(len(sources), sources[:1].numel())
    return torch.cat([model.projection.coefficients(sources[part]) for part in parts], dim=1)
