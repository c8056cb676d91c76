"""Linear maps of the channels of many rows, which a BLAS does slowly when channels are few."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from spherical.kernels.launch import differentiable_gradients, has_kernels, launch
from spherical.layers.types import ANY

# Fewer multiplications than this are not worth loading the loop.
LOOP_FROM = 2**17
# From this many weights in a matrix, it leaves the cache and a BLAS does better.
LOOP_BELOW = 2**15
ROWS_PER_TASK = 96


class PointwiseLinear(nn.Linear):
    """``nn.Linear``, for fields."""

    input_type = output_type = ANY

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        if not suits_loop(input, weight.T):
            return super().forward(input)
        bounds = torch.tensor([0, input.shape[0]], device="cpu")
        result = map_groups(input, weight.T[None], bounds)
        return result if self.bias is None else result + self.bias


def suits_loop(values: Tensor, weights: Tensor) -> bool:
    inputs, outputs = weights.shape[-2:]
    return (
        not torch.compiler.is_compiling()
        and values.numel() * outputs >= LOOP_FROM
        and inputs * outputs < LOOP_BELOW
        and values.ndim > 1
        and values.shape[-1] == inputs
        and has_kernels(values, weights)
    )


def map_groups(values: Tensor, weights: Tensor, bounds: Tensor) -> Tensor:
    """``values[bounds[g] : bounds[g + 1]] @ weights[g]`` for each g. Bounds span the first axis."""
    if torch.is_grad_enabled():
        return _Map.apply(values, weights, bounds)
    return _map(values, weights, bounds)


def _map(values: Tensor, weights: Tensor, bounds: Tensor) -> Tensor:
    from spherical.layers.linear_loops import map_loop

    result = values.new_empty(*values.shape[:-1], weights.shape[2])
    _launch(map_loop, values, result, weights.contiguous(), bounds)
    return result


def _launch(
    loop: Any, x: Tensor, y: Tensor, weights: Tensor, bounds: Tensor, sums: int = 0
) -> Tensor:
    groups, inputs, outputs = len(bounds) - 1, x.shape[-1], y.shape[-1]
    rows = x.numel() // inputs
    return launch(
        loop,
        tasks=-(-rows // ROWS_PER_TASK),
        work=rows * inputs * outputs,
        reals=(x.contiguous(), y.contiguous(), weights),
        integers=(bounds,),
        sizes=(groups, rows // x.shape[0], inputs, outputs, ROWS_PER_TASK),
        scratch=sums,
    )


class _Map(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor, bounds: Tensor) -> Tensor:
        ctx.save_for_backward(values, weights, bounds)
        return _map(values, weights, bounds)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from spherical.layers.linear_loops import weight_gradient_loop

        values, weights, bounds = ctx.saved_tensors
        if torch.is_grad_enabled() or not has_kernels(gradient, weights):
            with_torch = partial(map_groups_with_torch, sizes=bounds.diff().tolist())
            return *differentiable_gradients(with_torch, (values, weights), gradient), None
        gradient, count = gradient.contiguous(), weights.numel()
        d_values = _map(gradient, weights.mT, bounds) if ctx.needs_input_grad[0] else None
        sums = _launch(weight_gradient_loop, values, gradient, weights, bounds, count)
        return d_values, sums[:, :count].sum(dim=0).view(weights.shape), None


def map_groups_with_torch(values: Tensor, weights: Tensor, sizes: list[int]) -> Tensor:
    return torch.cat([x @ w for x, w in zip(values.split(sizes), weights.unbind(), strict=True)])
