"""Hands a `MultiplyFields`, or its gradient, to the loop."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from spherical.ops.cpu.launch import launch, operator

PANEL = 16


@operator
def ring_products(
    sources: Sequence[Tensor], tables: Sequence[Tensor], shapes: Sequence[int],
    terms: Sequence[int], rectify: bool,
) -> Tensor:  # fmt: skip
    """Sums of products of the fields in one or two ``sources``.

    For each source and then for the result, ``tables`` has a `RingFactors`' four, and ``shapes``
    has the numbers of parts, of scalars and of harmonics.
    """
    _, batch, channels = sources[0].shape
    width, (rings, steps) = channels // shapes[0], tables[0].shape
    result = sources[0].new_empty(shapes[-1], batch, shapes[-3] * width)
    if len(sources) == 1:
        # A second source with no parts.
        tables, shapes = [*tables[:4], *tables], [*shapes[:3], 0, 0, 0, *shapes[3:]]
    components, pairs = sum(shapes[::3]), max(waves.shape[2] for waves in tables[2::4])
    harmonics = max(shapes[2::3])
    launch(
        _products_loop,
        tasks=-(-batch * width // PANEL),
        work=batch * width * components * rings * pairs * 8 * (steps + pairs),
        reals=[
            *(sources[0].contiguous(), sources[-1].contiguous(), result, tables[0]),
            *tables[1::4],
            *tables[2::4],
        ],
        integers=[*tables[3::4], torch.tensor([*shapes, *terms], device="cpu")],
        sizes=(batch * width, width, rings, steps, pairs, harmonics, len(terms) // 3, rectify),
        constants=(PANEL,),
        scratch=PANEL * (2 * harmonics + 8 * components * (pairs * rings + steps)),
    )
    return result


def _products_loop() -> Callable[..., None]:
    from spherical.ops.cpu.loops.products import products_loop

    return products_loop
