"""What a layer takes and gives."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from spherical.errors import SphericalError

Kind = Literal["field", "coefficients", "invariant", "any"]


@dataclass(frozen=True)
class FeatureType:
    """The meaning of a tensor between two layers.

    Every layer declares two, as its ``input_type`` and its ``output_type``.

    Attributes:
        kind: ``"field"`` is samples ``(points, batch, channels)``, ``"coefficients"`` is
            ``(harmonics, batch, channels)``, and ``"invariant"`` is ``(batch, features)``.
            A layer that acts on each row alone takes ``"any"``, and gives the kind that it took.
        band: The highest degree, or None if it is not limited or not known.
        spins: The channels fall into groups of equal size, and this has each group's spin.
        parity: The sign that a reflection gives each group.
    """

    kind: Kind
    band: int | None = None
    spins: tuple[int, ...] = (0,)
    parity: tuple[int, ...] = (1,)

    def signs(self, channels: int) -> Tensor:
        """The sign that a reflection gives each of so many channels.

        >>> coefficients_type(4, spin=1).signs(6).tolist()
        [1.0, 1.0, 1.0, 1.0, -1.0, -1.0]
        """
        signs = torch.tensor(self.parity, dtype=torch.float64)
        return signs.repeat_interleave(channels // len(self.parity))


FIELD = FeatureType("field")
COEFFICIENTS = FeatureType("coefficients")
INVARIANT = FeatureType("invariant")
ANY = FeatureType("any")


def coefficients_type(band: int, spin: int = 0) -> FeatureType:
    """Scalars, then the gradient parts and the curl parts of each spin up to ``spin``."""
    spins = tuple((group + 1) // 2 for group in range(2 * spin + 1))
    # A reflection reverses curl.
    return FeatureType("coefficients", band, spins, (1, *(1, -1) * spin))


def output_type(layer: nn.Module, incoming: FeatureType) -> FeatureType:
    """What ``layer`` gives when it is handed ``incoming``.

    A layer of your own may set ``outputs = "coefficients"``, ``"field"`` or ``"invariant"`` in
    place of the two types. One that declares nothing gives scalars of the kind that it took,
    and a ``Sequential`` gives what its last layer does.

    >>> output_type(nn.Sequential(nn.Tanh()), FIELD).kind
    'field'

    Raises:
        SphericalError: If the layer declares that it takes another kind.
    """
    name = type(layer).__name__
    if (kind := getattr(layer, "outputs", None)) in ("field", "coefficients", "invariant"):
        return FeatureType(kind)
    if isinstance(kind, str):
        raise SphericalError(
            f"{name}.outputs must be field, coefficients or invariant, not {kind!r}"
        )
    taken, given = getattr(layer, "input_type", ANY), getattr(layer, "output_type", ANY)
    if taken.kind not in ("any", incoming.kind):
        raise SphericalError(
            f"{name} takes {taken.kind!r}, but the layer before it gives {incoming.kind!r}; "
            f'if that one is your own and gives this, set `outputs = "{taken.kind}"` in it'
        )
    if given.kind != "any":
        return given
    if not isinstance(layer, nn.Sequential):
        return FeatureType(incoming.kind)
    for child in layer:
        incoming = output_type(child, incoming)
    return incoming
