"""Hands a `FoldedProduct` to its loop."""

from collections.abc import Callable, Sequence

from torch import Tensor

from spherical.ops.cpu.launch import launch, operator

# The loop takes this many columns and this many of the octant's samples at a time.
PANEL, CHUNK = 256, 48


@operator
def folded_product(values: Tensor, tables: Sequence[Tensor], rows: int, transpose: bool) -> Tensor:
    blocks, signs, layout = tables
    result = values.new_empty(rows, *values.shape[1:])
    columns = result.numel() // rows
    launch(
        _folded_loop,
        tasks=-(-columns // PANEL),
        work=values.numel() * rows // 2,
        reals=(values.contiguous(), result, blocks, signs),
        integers=(layout,),
        sizes=(columns, PANEL, CHUNK, transpose),
        scratch=scratch_rows(blocks) * PANEL,
    )
    return result


def scratch_rows(blocks: Tensor) -> int:
    """How many rows of a panel the loop needs for its own use."""
    return 8 * (blocks.shape[2] + CHUNK)


def _folded_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.folded import folded_loop

    return folded_loop
