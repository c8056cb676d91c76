"""Hands an `IcosahedralProduct` to its loop."""

from collections.abc import Callable, Sequence

from torch import Tensor

from spherical.ops.cpu.launch import launch, operator
from spherical.ops.cpu.threads import thread_count

# The blocks take a panel of columns at a time, which fills a cache line. The steps that touch the
# operand and the result take a group of panels, since memory is slow to give single lines.
PANEL, GROUP = 16, 4
COSETS, SEATS = 15, 120


@operator
def icosahedral_product(
    values: Tensor, tables: Sequence[Tensor], rows: int, transpose: bool
) -> Tensor:
    blocks, squares, signs, layout = tables
    result = values.new_empty(rows, *values.shape[1:])
    columns, seats = result.numel() // rows, signs.numel()
    harmonics = rows if transpose else values.shape[0]
    group = PANEL * min(GROUP, -(-columns // (PANEL * thread_count())))
    launch(
        _icosahedral_loop,
        tasks=-(-columns // group),
        work=values.numel() * rows // 16,
        reals=(values.contiguous(), result, blocks, squares, signs),
        integers=(layout,),
        sizes=(columns, group, harmonics, seats // SEATS, transpose),
        scratch=group * (SEATS + harmonics + seats + 1),
    )
    return result


def _icosahedral_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.icosahedral import icosahedral_loop

    return icosahedral_loop
