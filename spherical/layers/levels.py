"""The U shape that the graph network and the planar network share."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn


class Level(nn.Module):
    """Layers at one resolution, with a detour through the coarser ones added in between."""

    def __init__(self, before: nn.Module, detour: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.before, self.detour, self.after = before, detour, after

    def forward(self, values: Tensor) -> Tensor:
        values = self.before(values)
        return self.after(values + self.detour(values))


def u_shape(
    channels: int,
    widths: Sequence[int],
    depth: int,
    layer: Callable[[int, int, int], nn.Module],
    detour: Callable[[int, nn.Module], nn.Module],
    level: int = 0,
) -> nn.Module:
    """Each level has ``depth`` layers on the way down, and one on the way up.

    ``layer(level, inputs, outputs)`` makes one of them. ``detour(level, inner)`` puts ``inner``
    between the steps down from that level and back up to it.
    """
    width, steps = widths[level], pairwise([channels, *[widths[level]] * depth])
    before = nn.Sequential(*(layer(level, inputs, outputs) for inputs, outputs in steps))
    # The way up ends with the width of the level that it returns to.
    after = layer(level, width, widths[max(level - 1, 0)])
    if level == len(widths) - 1:
        return before.append(after)
    inner = u_shape(width, widths, depth, layer, detour, level + 1)
    return Level(before, detour(level, inner), after)
