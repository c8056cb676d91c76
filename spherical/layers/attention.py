"""Spherical local attention, SoLA (Sekikawa et al., ICML 2026)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spherical.errors import SphericalError
from spherical.geometry.neighbourhoods import Neighbourhood
from spherical.geometry.tables import TableModule
from spherical.layers.neighbours import Neighbours

Variant = Literal["softmax", "linear"]

# Where at least this share of all pairs are neighbours, a dense product beats gathering them.
DENSE_FROM = 0.08


class SoLALayer(TableModule):
    """Local attention on fields ``(points, batch, channels)``, with no position embedding.

    Each head scores a pair by content and distance alone::

        s_ij = ⟨q_i, k_j⟩ · (b + w · c_ij) / √width

    where c_ij is u_i·u_j, centred and scaled. With the neighbourhood's weights a_ij::

        softmax:  y_i = Σ_j a_ij exp(s_ij) v_j / Σ_j a_ij exp(s_ij)
        linear:   y_i = Σ_j a_ij s_ij v_j,  with elu + 1 applied to q and k

    s_ij is the inner product of q_i ⊗ (b′, w′u_i) with k_j ⊗ (1, u_j). The directions in this
    4D lift are constant, so they are contracted once, into c.

    >>> from spherical.geometry.icosphere import icosphere
    >>> from spherical.geometry.neighbourhoods import ring_neighbourhood
    >>> layer = SoLALayer(ring_neighbourhood(icosphere(2)), 3, 16, heads=4)
    >>> layer(torch.randn(162, 8, 3)).shape
    torch.Size([162, 8, 16])
    """

    weights: Tensor
    closeness: Tensor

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

        # With heads of width 1, q_i leaves the linear sum: y = q · M(kv) for one matrix M.
        density = len(neighbourhood.pairs) / len(neighbourhood.grid) ** 2
        self.dense = variant == "linear" and self.width == 1 and density >= DENSE_FROM
        self.neighbours = Neighbours(neighbourhood)
        arrange = self.neighbours.as_matrix if self.dense else self.neighbours.as_slots
        weights = arrange(neighbourhood.weights)
        with np.errstate(divide="ignore"):
            self.register_table("weights", np.log(weights) if variant == "softmax" else weights)
        self.register_table("closeness", arrange(neighbourhood.closeness))

    def forward(self, field: Tensor) -> Tensor:
        points, batch, _ = field.shape
        q, k, v = (field @ weight for weight in self.qkv.unbind())
        if self.bias is not None:
            q, k, v = q + self.bias[0], k + self.bias[1], v + self.bias[2]
        distance_factor = torch.addcmul(self.b, self.w, self.closeness) * self.width**-0.5
        if self.variant == "linear":
            q, k = _elu_plus_one(q), _elu_plus_one(k)
            distance_factor = distance_factor * self.weights
        if self.dense:
            return q * distance_factor.mm((k * v).flatten(1)).view(v.shape)

        q, k, v = (x.reshape(points, batch * self.heads, self.width) for x in (q, k, v))
        content = self.neighbours.dots(q, k)
        if self.variant == "linear":
            attention = content * distance_factor
        else:
            attention = torch.addcmul(self.weights, content, distance_factor).softmax(dim=0)
        result = self.neighbours.weighted_sum(attention, v)
        return result.view(points, batch, self.heads * self.width)


def _elu_plus_one(values: Tensor) -> Tensor:
    return functional.elu(values) + 1
