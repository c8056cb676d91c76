"""torch-harmonics' example networks as bodies, so that they get our heads and our training."""

from collections import OrderedDict
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization
from torch_harmonics.examples.models import (
    LocalSphericalNeuralOperator,
    SphericalFourierNeuralOperator,
    SphericalUNet,
)

from spherical.geometry.grid import Grid
from spherical.geometry.tables import TableModule
from spherical.layers.activation import BandAnalysis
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


class AsMatrix(nn.Module):
    """Stores a weight ``(outputs, ...)`` as the real matrix that SOAP needs to precondition it."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.shape, self.complex = weight.movedim(0, -1).shape, weight.is_complex()

    def stored(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(1).T.contiguous()
        return torch.view_as_real(matrix).flatten(1).clone() if self.complex else matrix

    def forward(self, matrix: Tensor) -> Tensor:
        values = torch.view_as_complex(matrix.unflatten(1, (-1, 2))) if self.complex else matrix
        return values.view(self.shape).movedim(-1, 0).contiguous()


def build(
    domain: Domain,
    *,
    network: Literal["SFNO", "LSNO", "U-Net"],
    features: int,
    axis: bool,
    limit_band: bool,
    arguments: dict[str, Any],
) -> nn.Sequential:
    """``arguments`` go to the network's own constructor.

    With ``limit_band``, its output is cut to the data's band, as that of `operator` is.
    """
    rings = domain.grid.spec["rings"]
    peer = NETWORKS[network](
        img_size=(rings, 2 * rings),
        grid="legendre-gauss",
        in_chans=domain.channels + axis,
        out_chans=features,
        # The networks cache by their arguments, which a config holds as lists.
        **{key: tuple(value) if type(value) is list else value for key, value in arguments.items()},
    )
    for module in [*peer.modules()]:
        if isinstance(weight := getattr(module, "weight", None), Tensor) and weight.ndim > 2:
            form = AsMatrix(weight)
            module.weight = nn.Parameter(form.stored(weight.detach()))
            register_parametrization(module, "weight", form, unsafe=True)
    body = OrderedDict[str, nn.Module](peer=OnImages(peer, domain.grid, axis))
    if limit_band:
        body["analysis"] = BandAnalysis(domain.grid, domain.band_limit)
    return nn.Sequential(body)
