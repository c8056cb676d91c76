"""torch-harmonics' example networks as bodies, so that they get our heads and our training."""

from collections import OrderedDict
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_harmonics.examples.models import (
    LocalSphericalNeuralOperator,
    SphericalFourierNeuralOperator,
    SphericalUNet,
)

from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.models.domain import Domain

NETWORKS = {
    "SFNO": SphericalFourierNeuralOperator,
    "LSNO": LocalSphericalNeuralOperator,
    "U-Net": SphericalUNet,
}


class OnImages(TableModule):
    """Hands ``network`` a field on a Gauss grid as an image, with the axis as a last channel."""

    height: Tensor

    def __init__(self, network: nn.Module, grid: Grid, axis: bool) -> None:
        super().__init__()
        self.network, self.rings = network, grid.spec["rings"]
        self.register_table("height", grid.points[:, None, 2 : 2 + axis])

    def forward(self, field: Tensor) -> Tensor:
        field = torch.cat([field, self.height.expand(-1, field.shape[1], -1)], dim=-1)
        image = field.permute(1, 2, 0).unflatten(-1, (self.rings, -1)).contiguous()
        return self.network(image).flatten(2).permute(2, 0, 1)


def build(
    domain: Domain,
    *,
    network: Literal["SFNO", "LSNO", "U-Net"],
    features: int,
    axis: bool,
    arguments: dict[str, Any],
) -> nn.Sequential:
    """``arguments`` go to the network's own constructor."""
    rings = domain.grid.spec["rings"]
    peer = NETWORKS[network](
        img_size=(rings, 2 * rings),
        grid="legendre-gauss",
        in_chans=domain.channels + axis,
        out_chans=features,
        **arguments,
    )
    return nn.Sequential(OrderedDict(peer=OnImages(peer, domain.grid, axis)))
