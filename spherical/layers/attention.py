"""Spherical local attention, SoLA (Sekikawa et al., ICML 2026)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from spherical.errors import SphericalError
from spherical.geometry.neighbourhoods import Neighbourhood
from spherical.geometry.tables import TableModule
from spherical.layers.types import FIELD
from spherical.ops.attention import LocalAttention

Variant = Literal["softmax", "linear"]


class SoLALayer(TableModule):
    """Local attention on fields ``(points, batch, channels)``, with no position embedding.

    Each head scores a pair by content and distance alone::

        s_ij = ⟨q_i, k_j⟩ · (b + w · c_ij) / √width

    where c_ij is u_i·u_j, centred and scaled. With the neighbourhood's weights a_ij::

        softmax:  y_i = Σ_j a_ij exp(s_ij) v_j / Σ_j a_ij exp(s_ij)
        linear:   y_i = Σ_j a_ij s_ij v_j,  with elu + 1 applied to q and k

    s_ij is the inner product of q_i ⊗ (b′, w′u_i) with k_j ⊗ (1, u_j). The directions in this
    4D lift are constant, so they are contracted once, into c.

    Args:
        neighbourhood: The grid, and the points that each point attends to.
        in_channels: The input's channels.
        out_channels: The output's channels, which the heads share equally.
        heads: The number of heads.
        variant: ``"softmax"`` or ``"linear"``.
        bias: Whether q, k and v have biases.

    >>> from spherical.geometry.icosphere import icosphere
    >>> from spherical.geometry.neighbourhoods import ring_neighbourhood
    >>> layer = SoLALayer(ring_neighbourhood(icosphere(2)), 3, 16, heads=4)
    >>> layer(torch.randn(162, 8, 3)).shape
    torch.Size([162, 8, 16])
    """

    input_type = output_type = FIELD
    weights: Tensor
    closeness: Tensor
    index: Tensor
    scale: Tensor
    no_bias: Tensor

    def __init__(
        self,
        neighbourhood: Neighbourhood,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        variant: Variant = "softmax",
        bias: bool = False,
    ) -> None:
        super().__init__()
        if variant not in ("softmax", "linear"):
            raise SphericalError(f"variant must be softmax or linear, not {variant!r}")
        if heads < 1 or out_channels % heads:
            raise SphericalError(f"{heads} heads do not divide {out_channels} channels (dim)")
        self.variant, self.heads, self.width = variant, heads, out_channels // heads
        self.qkv = nn.Parameter(torch.randn(3, in_channels, out_channels) / in_channels**0.5)
        self.bias = nn.Parameter(torch.zeros(3, 1, out_channels)) if bias else None
        self.b = nn.Parameter(torch.tensor(1.0 if variant == "softmax" else 0.0))
        self.w = nn.Parameter(torch.tensor(0.0 if variant == "softmax" else 1.0))

        # Each point has as many slots as the largest neighbourhood; spare ones name the point,
        # with no weight.
        centre, neighbour = neighbourhood.pairs.T
        grid, counts = neighbourhood.grid, np.bincount(centre)
        slots = int(counts.max())
        filled = np.arange(slots) < counts[:, None]

        def in_slots(pair_values: np.ndarray) -> np.ndarray:
            table = np.zeros(filled.shape, pair_values.dtype)
            table[filled] = pair_values
            return table

        weights = in_slots(neighbourhood.weights)
        with np.errstate(divide="ignore"):
            self.register_table("weights", np.log(weights) if variant == "softmax" else weights)
        self.register_table("closeness", in_slots(neighbourhood.closeness))
        self.register_table("index", in_slots(neighbour - centre) + np.arange(len(grid))[:, None])
        self.register_table("scale", np.array(self.width**-0.5))
        self.register_table("no_bias", np.zeros((3, 1, out_channels)))

    def forward(self, field: Tensor) -> Tensor:
        softmax, bias = self.variant == "softmax", self.bias
        tables = self.index, self.weights, self.closeness, self.scale
        attend = LocalAttention(*tables, self.heads, softmax)
        return attend(field, self.qkv, self.no_bias if bias is None else bias, self.b, self.w)
