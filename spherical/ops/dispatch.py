"""The one place that picks between an operation's torch form and its CPU loop."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from spherical.ops.cpu.launch import LoopUnavailable
from spherical.ops.torch_private import has_storage, operators_are_watched

T = TypeVar("T")
Gradients = Sequence[Tensor | None]

_loops_on = (
    os.environ.get("SPHERICAL_LOOPS") != "0" and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"
)


class Operation(ABC):
    """An instance holds the constants. It is called with the tensors that may need gradients."""

    @abstractmethod
    def check(self, *operands: Tensor) -> None:
        """Refuse any shape that does not fit. The loops rely on this, and check nothing."""

    @abstractmethod
    def with_torch(self, *operands: Tensor) -> Tensor:
        """The definition. Other devices, export and unusual derivatives run it."""

    @abstractmethod
    def suits_loop(self, *operands: Tensor) -> bool:
        """Whether a loop exists for this case, and is worth calling."""

    @abstractmethod
    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        """The result, and what `backward` needs: by default the operands, then anything else."""

    def constants(self) -> Sequence[Tensor]:
        """One real tensor of each module whose tables the loop reads."""
        return ()

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        raise NotImplementedError

    def __call__(self, *operands: Tensor) -> Tensor:
        self.check(*operands)
        # The compiler is asked first, so that it sees no comparison of the batch's size.
        if (
            not torch.compiler.is_compiling()
            and self.suits_loop(*operands)
            and _loops_can_take(*operands, *self.constants())
        ):
            result = _if_available(self._forward_with_loop, operands)
            if result is not None:
                return result
        return self.with_torch(*operands)

    def backward(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        # With gradients on, this pass will itself be differentiated.
        if not torch.is_grad_enabled() and _loops_can_take(gradient, *saved, *self.constants()):
            found = _if_available(self.gradients_with_loop, gradient, saved, needed)
            if found is not None:
                return found
        return self._gradients_with_torch(gradient, saved[: len(needed)])

    def _forward_with_loop(self, operands: Sequence[Tensor]) -> Tensor:
        if torch.is_grad_enabled() and any(operand.requires_grad for operand in operands):
            return _WithLoops.apply(self, *operands)
        return self.with_loop(*operands)[0]

    def _gradients_with_torch(self, gradient: Tensor, operands: Sequence[Tensor]) -> Gradients:
        with torch.enable_grad():
            # Views keep apart the gradients of operands that depend on one another.
            operands = [operand.view_as(operand) for operand in operands]
            result = self.with_torch(*operands)
        wanted = [operand for operand in operands if operand.requires_grad]
        found = iter(
            torch.autograd.grad(result, wanted, gradient, create_graph=torch.is_grad_enabled())
        )
        return [next(found) if operand.requires_grad else None for operand in operands]


class _WithLoops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, *operands: Tensor) -> Tensor:
        result, saved = operation.with_loop(*operands)
        ctx.operation = operation
        ctx.save_for_backward(*saved)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.operation.backward(gradient, ctx.saved_tensors, ctx.needs_input_grad[1:])


def _loops_can_take(*tensors: Tensor) -> bool:
    """Only plain float32 tensors on the CPU, and only if nothing needs to see each operator."""
    for tensor in tensors:
        plain = type(tensor) is Tensor or type(tensor) is nn.Parameter
        if not (plain and tensor.is_cpu and tensor.dtype is torch.float32 and has_storage(tensor)):
            return False
    return _loops_on and not (
        operators_are_watched() or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing()
    )


def _if_available(run: Callable[..., T], *arguments: Any) -> T | None:
    global _loops_on
    try:
        return run(*arguments)
    except LoopUnavailable as error:
        _loops_on = False
        warnings.warn(f"using torch's slower operators, since {error}", stacklevel=2)
        return None
