"""A network's activations, layer by layer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from spherical.analysis.probing import call, channel_coefficients, to_field
from spherical.data.sources import Sources
from spherical.data.values import as_inputs, slices
from spherical.errors import SphericalError
from spherical.layers.types import FIELD, INVARIANT, output_type
from spherical.models.network import Network
from spherical.tasks.classes import ClassTask


class Step(NamedTuple):
    name: str
    kind: str
    """``field``, ``coefficients`` or ``invariant``."""
    values: Tensor
    signs: Tensor | None
    """Each channel's sign under a reflection; None for invariants."""


def trace(model: Network, coefficients: Tensor) -> Iterator[Step]:
    """The input on the model's grid, each layer's output, and the `final_step`."""
    field = to_field(coefficients, model.grid)
    values, given = field, FIELD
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
    yield final_step(model, model, values, field)


@torch.no_grad()
def final_step(model: Network, parts: Any, values: Tensor, field: Tensor) -> Step:
    """What the neck and the head of ``parts``, the model or a twin, make of its body's ``values``.

    Logits are centred and other outputs standardised. A map is given by its coefficients.
    """
    if parts.neck is not None:
        values = parts.neck(values.to(model.vertices), field.to(model.vertices))
    outputs, name = call(parts.head, values), "outputs"
    if isinstance(model.task, ClassTask):
        outputs, name = centred(outputs), "logits"
    if not model.task.dense:
        return Step(name, "invariant", outputs, None)
    vectors = model.config.target_vectors
    band = model.domain.band_limit if vectors else model.band
    maps = channel_coefficients(outputs.transpose(0, 1).contiguous(), parts.grid, band, vectors)
    return Step(name, "coefficients", maps, _signs(model.task.outputs, vectors))


def layers_of(body: nn.Sequential) -> list[tuple[str, nn.Module]]:
    """Every layer in order. ``named_children`` would skip one that is used a second time."""
    modules = body.named_modules(remove_duplicate=False)
    return [(name, layer) for name, layer in modules if name and "." not in name]


def input_signs(model: Network) -> Tensor:
    return _signs(model.config.width, model.config.vectors)


def _signs(channels: int, vectors: list[list[int]]) -> Tensor:
    """A vector is held as its gradient and its curl, and a reflection reverses curl."""
    signs = torch.ones(channels, dtype=torch.float64)
    signs[[curl for _, curl in vectors]] = -1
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
