"""A linear map of the channels at each point."""

from torch import Tensor, nn

from spherical.layers.types import ANY
from spherical.ops.linear import ChannelMap


class PointwiseLinear(nn.Linear):
    """``nn.Linear``, with the same arguments, but quicker for many points and few channels."""

    input_type = output_type = ANY

    def forward(self, input: Tensor) -> Tensor:
        bias = self.bias
        return ChannelMap()(input, self.weight, *(() if bias is None else (bias,)))
